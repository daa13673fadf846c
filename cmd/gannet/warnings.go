package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// otherVariables are those that are no setting, and no mistake.
var otherVariables = []string{"GANNET_CONFIG", "GANNET_URL", "GANNET_NO_DISCOVERY", "GANNET_TLS_CA", "GANNET_CLIENT_CERT", "GANNET_CLIENT_KEY"}

// misspelledVariables describes those that are nearly a setting's. They are no error,
// as other programs may set variables with the same prefix.
func (s *settings) misspelledVariables() (warnings []string) {
	for _, assignment := range os.Environ() {
		variable, value, _ := strings.Cut(assignment, "=")
		key, ours := strings.CutPrefix(variable, variablePrefix)
		if !ours || value == "" || slices.Contains(otherVariables, variable) {
			continue
		}
		if near := s.near(entry{key: key}.name()); near != nil && near.variable() != variable {
			warnings = append(warnings, fmt.Sprintf("%s is no setting, and is ignored; did you mean %s?", variable, near.variable()))
		}
	}
	return warnings
}

// checkCertificateDates reports a broker's certificate that clients would refuse at that time.
func (s *settings) checkCertificateDates(now time.Time) error {
	if s.TLSCert == "" {
		return nil
	}
	pair, err := readKeyPair(s.TLSCert, s.TLSKey)
	if err != nil {
		return err
	}
	if leaf := pair.Leaf; now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		return fmt.Errorf("%s is valid only from %s to %s, so clients will refuse it", s.TLSCert, leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
	}
	return nil
}
