package main

func Example() {
	main()
	// Unordered output:
	// regional desk: weather.kiel reports 11.5 °C and wind at 30 km/h
	// regional desk: weather.sylt reports 9.0 °C and wind at 120 km/h
	// regional desk: weather.sylt warns of a storm surge, on region.north
	// national desk: weather.sylt warns of a storm surge, on germany.sylt
}
