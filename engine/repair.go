package engine

// StoreReport is what CheckStore or RepairStore found.
type StoreReport struct {
	Files, Messages, Durables int
	Bytes                     int64
	// Damage has an error for each place, which names the file and the offset.
	Damage []error
	// Lost is how many messages are known to be unreadable. Damage in the log
	// since the last checkpoint may hide more.
	Lost int
}

// Progress is told how many of all bytes are done.
type Progress func(doneBytes, totalBytes int64)

// CheckStore verifies all of the data directory of a broker that is not running,
// and changes nothing. It uses Dir and KeyFile.
func CheckStore(StoreConfig, Progress) (StoreReport, error) { panic("soon") }

// RepairStore saves all that is intact, so that a broker starts and CheckStore
// passes. Damaged files are kept under "damaged" in the data directory.
func RepairStore(StoreConfig, Progress) (StoreReport, error) { panic("soon") }
