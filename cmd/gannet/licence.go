package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine/licence"
)

type licenceCommand struct {
	Keygen licenceKeygenCommand `cmd:"" help:"Make the pair of keys that signs and verifies licences."`
	Sign   licenceSignCommand   `cmd:"" help:"Print a licence for a namespace."`
	Show   licenceShowCommand   `cmd:"" help:"Show what a licence grants, and verify it."`
	List   licenceListCommand   `cmd:"" help:"List the licences that a running broker has."`
}

type licenceKeygenCommand struct {
	Name string `arg:"" optional:"" default:"licence" help:"The keys are written to NAME.key and NAME.pub. Default: licence."`
}

func (*licenceKeygenCommand) Help() string {
	return `Keep the private key away from the brokers, which need only the public one. No file is ever overwritten.

Example:

	gannet licence keygen vendor`
}

func (c *licenceKeygenCommand) Run() error {
	public, private, err := licence.NewKeys()
	if err != nil {
		return err
	}
	privatePath, publicPath := c.Name+".key", c.Name+".pub"
	if err := writeNewFile(privatePath, private, 0o600); err != nil {
		return err
	}
	if err := writeNewFile(publicPath, public, 0o644); err != nil {
		return errors.Join(err, os.Remove(privatePath))
	}
	note("wrote the private key to %s, for 'gannet licence sign', and the public key to %s, for 'gannet serve --licence-key'", privatePath, publicPath)
	return nil
}

func writeNewFile(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and is never overwritten; give another name", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

type licenceSignCommand struct {
	Namespace      namespace `arg:"" help:"The namespace: GROUP/PRODUCT, or / for the default one."`
	Key            string    `required:"" placeholder:"FILE" help:"The private key."`
	MaxConnections int       `required:"" placeholder:"N" help:"The most connections that the namespace may have."`
	Expires        date      `required:"" placeholder:"YYYY-MM-DD" help:"The last day on which it is valid, in UTC."`
}

func (*licenceSignCommand) Help() string {
	return `Example:

	gannet licence sign acme/trading --key vendor.key --max-connections 500 --expires 2030-12-31 > acme.licence`
}

func (c *licenceSignCommand) Run() error {
	key, err := licence.ReadPrivateKey(c.Key)
	if err != nil {
		return err
	}
	terms := licence.Terms{Namespace: c.Namespace.Namespace, Connections: c.MaxConnections, Expires: time.Time(c.Expires)}
	text, err := licence.Sign(terms, key)
	if err != nil {
		return err
	}
	if terms.Expired(time.Now()) {
		note("warning: this licence has expired already")
	}
	_, err = os.Stdout.Write(text)
	return err
}

type licenceShowCommand struct {
	File string  `arg:"" help:"The licence."`
	Key  *string `placeholder:"FILE" help:"The public key. Without it the signature is not verified."`
	jsonFlag
}

func (*licenceShowCommand) Help() string {
	return `Fails if the licence is invalid or has expired.

Example:

	gannet licence show acme.licence --key vendor.pub`
}

type shownLicence struct {
	Namespace   string `json:"namespace"`
	Connections int    `json:"connections"`
	Expires     string `json:"expires"`
	State       string `json:"state"`
}

var licenceListing = listing[shownLicence]{
	heading: []string{"NAMESPACE", "CONNECTIONS", "EXPIRES", "STATE"},
	row: func(l shownLicence) []string {
		return []string{l.Namespace, strconv.Itoa(l.Connections), optionalCell(l.Expires), l.State}
	},
	none: "the broker has no licences",
}

func (c *licenceShowCommand) Run() error {
	l, err := licence.Read(c.File)
	if err != nil {
		return err
	}
	state, invalid := "unverified", l.Flaw
	if c.Key != nil {
		key, err := licence.ReadPublicKey(*c.Key)
		if err != nil {
			return err
		}
		state, invalid = "valid", l.Verify(key)
	}
	var expired error
	switch {
	case invalid != nil: // so its terms mean nothing
		return fmt.Errorf("%s: the licence for %v is invalid: %w", c.File, l.Namespace, invalid)
	case l.Expired(time.Now()):
		state, expired = "expired", fmt.Errorf("%s has expired", c.File)
	case c.Key == nil:
		note("give --key to verify the signature")
	}
	return cmp.Or(licenceListing.print([]shownLicence{{l.Namespace.String(), l.Connections, l.Expires.Format(time.DateOnly), state}}, c.JSON), expired)
}

type licenceListCommand struct {
	jsonFlag
	Broker brokerFlag `embed:""`
}

func (c *licenceListCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		licences, err := conn.Licences(ctx)
		if err != nil {
			return err
		}
		shown := make([]shownLicence, len(licences))
		for i, l := range licences {
			shown[i] = shownLicence{Namespace: l.Namespace.String(), Connections: l.Connections, State: cmp.Or(l.Fault, "valid")}
			if !l.Expires.IsZero() {
				shown[i].Expires = l.Expires.UTC().Format(time.DateOnly)
			}
		}
		return licenceListing.print(shown, c.JSON)
	})
}
