package main

import (
	"context"
	"errors"
	"slices"

	"github.com/gannetmq/gannet/codec"
)

type namespaceCommand struct {
	List namespaceListCommand `cmd:"" help:"List the namespaces, with what they use and their limits."`
	Set  namespaceSetCommand  `cmd:"" help:"Change the limits of a namespace."`
}

type namespaceListCommand struct {
	jsonFlag
	Accounts accountsFlags `embed:""`
}

var namespaceListing = listing[codec.NamespaceInfo]{
	heading: append([]string{"NAMESPACE"}, usageHeading...),
	row: func(n codec.NamespaceInfo) []string {
		return append([]string{n.Namespace.String()}, usageCells(n.Usage, n.Limits)...)
	},
	none: "no namespace is in use, or has limits",
}

func (c *namespaceListCommand) Run() error {
	return c.Accounts.manage(func(ctx context.Context, a accounts) error {
		namespaces, err := a.Namespaces(ctx)
		if err != nil {
			return err
		}
		return namespaceListing.print(namespaces, c.JSON)
	})
}

type namespaceSetCommand struct {
	Namespace namespace     `arg:"" help:"GROUP/PRODUCT, or / for the default namespace."`
	Accounts  accountsFlags `embed:""`
	Limits    limitFlags    `embed:"" group:"Limits:"`
}

func (*namespaceSetCommand) Help() string {
	return `The limits are for all of its users together. Those that are not named stay as they are.

Example:

	gannet namespace set acme/trading --max-connections 500 --max-stored 10GiB`
}

// AfterApply is called by Kong.
func (c *namespaceSetCommand) AfterApply() error {
	if c.Limits == (limitFlags{}) {
		return errors.New("name a limit to change, such as --max-connections 500")
	}
	return c.Limits.check()
}

func (c *namespaceSetCommand) Run() error {
	return c.Accounts.manage(func(ctx context.Context, a accounts) error {
		namespaces, err := a.Namespaces(ctx)
		if err != nil {
			return err
		}
		var old codec.Limits
		if i := slices.IndexFunc(namespaces, func(n codec.NamespaceInfo) bool { return n.Namespace == c.Namespace.Namespace }); i >= 0 {
			old = namespaces[i].Limits
		}
		if err := a.SetNamespace(ctx, c.Namespace.Namespace, c.Limits.over(old)); err != nil {
			return err
		}
		note("set the limits of the namespace %q", c.Namespace)
		return nil
	})
}
