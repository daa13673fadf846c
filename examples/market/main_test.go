package main

import "testing"

func TestTheSlowClientLosesOnlyOldQuotes(t *testing.T) {
	s := run()
	if s.trades != trades {
		t.Errorf("%d of %d trades arrived", s.trades, trades)
	}
	if s.lost == 0 || s.quotes+s.lost != quotes {
		t.Errorf("of %d quotes, %d arrived and %d were reported lost", quotes, s.quotes, s.lost)
	}
	if want := "GNET #20000 at 120.00"; s.lastQuote != want {
		t.Errorf("the last quote is %q, want %q", s.lastQuote, want)
	}
	if s.overtaken == 0 {
		t.Error("the halt overtook nothing")
	}
}
