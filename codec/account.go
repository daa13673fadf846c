package codec

import (
	"cmp"
	"math"
	"strings"
	"unicode"
)

const (
	// Anonymous is the user of the clients that give none, while a broker has no other.
	Anonymous = "anonymous"
	// maxUserNamespaces is how many namespaces a user can be given.
	maxUserNamespaces = 256
)

// User describes an account. With no rules it may neither publish nor subscribe.
type User struct {
	Name string `json:"name"`
	// Admin lets it manage users and the store, and log in to any namespace.
	Admin bool `json:"admin"`
	// Viewer is the read-only role. It lets it see all that an administrator sees, in any namespace, and manage nothing.
	Viewer bool `json:"viewer"`
	// Certificate lets it log in without a password, with a client certificate
	// whose common name is Name.
	Certificate bool `json:"certificate"`
	// Namespaces is where it may log in. None stands for the default one.
	Namespaces []Namespace `json:"namespaces"`
	Read       Rules       `json:"read"`
	Write      Rules       `json:"write"`
	Limits     Limits      `json:"limits"`
	// Revision rises with each change. A change that names an older one is refused.
	Revision uint64 `json:"revision"`
}

// Check reports the first field that is not allowed.
func (u *User) Check() error {
	err := cmp.Or(
		CheckUserName(u.Name),
		CheckRange("the number of namespaces", len(u.Namespaces), 0, maxUserNamespaces),
		u.Read.Check(), u.Write.Check(), u.Limits.Check(),
	)
	for _, namespace := range u.Namespaces {
		err = cmp.Or(err, namespace.Check())
	}
	return err
}

// CheckUserName reports why a user cannot have this name.
func CheckUserName(name string) error {
	if !isPrintable(name) || strings.TrimFunc(name, unicode.IsSpace) != name {
		return Errorf(CodeOutOfRange, "the user name %.80q must be printable text, with no space at either end", name)
	}
	return CheckRange("a user name's length", len(name), 1, MaxNameBytes)
}

// CheckPassword reports why a client could not send this password.
func CheckPassword(password string) error {
	if len(password) > MaxNameBytes {
		return Errorf(CodeOutOfRange, "a password may have at most %d bytes", MaxNameBytes)
	}
	return nil
}

// Limits is what a user or a namespace may use, where 0 is no limit, or else what it does use.
type Limits struct {
	Connections int `json:"connections"`
	// Subscriptions counts those of all connections. Durable subscriptions have the same limit again.
	Subscriptions int `json:"subscriptions"`
	// StoredBytes counts the persistent messages that are still owed to somebody.
	StoredBytes int64 `json:"stored_bytes"`
}

// Check reports a limit that is out of range.
func (l Limits) Check() error {
	return cmp.Or(
		CheckRange("the limit on connections", l.Connections, 0, math.MaxInt32),
		CheckRange("the limit on subscriptions", l.Subscriptions, 0, math.MaxInt32),
		CheckRange("the limit on stored bytes", l.StoredBytes, 0, 1<<56),
	)
}

// UserInfo is the state of an account.
type UserInfo struct {
	User
	HasPassword bool   `json:"has_password"`
	Usage       Limits `json:"usage"`
}

// NamespaceInfo is the state of a namespace.
type NamespaceInfo struct {
	Namespace Namespace `json:"namespace"`
	Limits    Limits    `json:"limits"`
	Usage     Limits    `json:"usage"`
}
