package codec

import (
	"cmp"
	"strings"
)

// Namespace names a set of subjects and channels that is apart from all others.
// The zero value is the default one.
type Namespace struct {
	Group   string `json:"group"`
	Product string `json:"product"`
}

// ParseNamespace reads "group/product", "group", or "/" for the default namespace.
func ParseNamespace(text string) (n Namespace, err error) {
	if text == "" {
		return n, Errorf(CodeOutOfRange, `the namespace is empty: give group/product, or "/" for the default one`)
	}
	n.Group, n.Product, _ = strings.Cut(text, "/")
	return n, n.Check()
}

// String returns the namespace in a form that ParseNamespace reads.
func (n Namespace) String() string { return n.Group + "/" + n.Product }

// Check reports why a namespace cannot have this name.
func (n Namespace) Check() error {
	if !isPrintable(n.String()) || strings.Count(n.String(), "/") > 1 {
		return Errorf(CodeOutOfRange, "the namespace %.80q must be printable text, with no / but that between group and product", n)
	}
	return cmp.Or(
		CheckRange("the group's length", len(n.Group), 0, MaxNameBytes),
		CheckRange("the product's length", len(n.Product), 0, MaxNameBytes),
	)
}
