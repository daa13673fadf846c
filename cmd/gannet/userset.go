package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/gannetmq/gannet/codec"
)

type userSetCommand struct {
	Name     userName      `arg:"" help:"Its name, or anonymous."`
	Accounts accountsFlags `embed:""`
	Changes  userChanges   `embed:""`
}

type userChanges struct {
	PasswordStdin   bool             `xor:"password" help:"Read a new password from stdin."`
	AskPassword     bool             `xor:"password" help:"Ask for a new password on the terminal."`
	Certificate     *bool            `negatable:"" help:"Whether it may log in with a client certificate."`
	Admin           *bool            `negatable:"" help:"Whether it is an administrator."`
	Viewer          *bool            `negatable:"" help:"Whether it is a viewer, who sees what an administrator sees. Either role replaces the other."`
	Namespace       []namespace      `sep:"none" placeholder:"GROUP/PRODUCT" help:"Add a namespace that it may log in to."`
	RemoveNamespace []namespace      `sep:"none" placeholder:"GROUP/PRODUCT" help:"Remove one."`
	Rules           ruleFlags        `embed:"" group:"Rules:"`
	Removals        ruleRemovalFlags `embed:"" group:"Rules:"`
	Limits          limitFlags       `embed:"" group:"Limits:"`
}

func (*userSetCommand) Help() string {
	return `What is not named stays as it is. All the changes take effect together.

Examples:

	gannet user set risk --read 'orders.>' --remove-read 'md.>'
	gannet user set risk --password-stdin --no-admin < risk.password
	gannet user set anonymous --clear-rules --read 'public.>'`
}

// AfterApply is called by Kong.
func (c *userSetCommand) AfterApply() error {
	if reflect.ValueOf(c.Changes).IsZero() {
		return errors.New("name something to change, such as --read 'md.>'")
	}
	if valueOr(c.Changes.Admin, false) && valueOr(c.Changes.Viewer, false) {
		return errors.New("give --admin or --viewer, not both")
	}
	return c.Changes.Limits.check()
}

func (c *userSetCommand) Run() (err error) {
	var password string
	if c.Changes.PasswordStdin || c.Changes.AskPassword {
		if password, err = newPassword(c.Changes.PasswordStdin); err != nil {
			return err
		}
	}
	manage := c.Accounts.manage
	if c.Name == codec.Anonymous { // whose rules are best set before a broker first runs
		manage = c.Accounts.makeAndManage
	}
	return manage(func(ctx context.Context, a accounts) error {
		user, err := c.change(ctx, a, password)
		if err != nil {
			return err
		}
		noteIfPowerless(user)
		note("changed the user %q", user.Name)
		return nil
	})
}

// change starts again whenever somebody else has changed the user meanwhile.
func (c *userSetCommand) change(ctx context.Context, a accounts, password string) (user codec.User, err error) {
	var conflict error
	for {
		current, err := a.User(ctx, string(c.Name))
		if err != nil {
			return user, err
		}
		if conflict != nil && current.Revision == user.Revision { // so it has another cause
			return user, conflict
		}
		user = current.User
		if err := c.Changes.apply(&user); err != nil {
			return user, err
		}
		if conflict = a.SetUser(ctx, user, password); !errors.Is(conflict, codec.CodeConflict) {
			return user, conflict
		}
	}
}

func (c *userChanges) apply(user *codec.User) error {
	if err := c.Removals.removeFrom(user); err != nil {
		return err
	}
	c.Rules.addTo(user)
	user.Admin = valueOr(c.Admin, user.Admin && !valueOr(c.Viewer, false))
	user.Viewer = valueOr(c.Viewer, user.Viewer && !valueOr(c.Admin, false))
	user.Certificate = valueOr(c.Certificate, user.Certificate)
	user.Limits = c.Limits.over(user.Limits)
	if len(c.Namespace)+len(c.RemoveNamespace) == 0 {
		return nil
	}
	return c.applyNamespaces(user)
}

func (c *userChanges) applyNamespaces(user *codec.User) error {
	user.Namespaces = namespacesOf(*user)
	for _, n := range c.RemoveNamespace {
		i := slices.Index(user.Namespaces, n.Namespace)
		if i < 0 {
			return fmt.Errorf("the user does not have the namespace %q; 'gannet user show' lists those that it has", n)
		}
		user.Namespaces = slices.Delete(user.Namespaces, i, i+1)
	}
	for _, n := range c.Namespace {
		user.Namespaces = with(user.Namespaces, n.Namespace)
	}
	if len(user.Namespaces) == 0 {
		return errors.New("a user needs a namespace; add another with --namespace, or remove the user")
	}
	return nil
}

// namespacesOf spells out the default namespace, for which an empty list stands.
func namespacesOf(user codec.User) []codec.Namespace {
	if len(user.Namespaces) == 0 {
		return []codec.Namespace{{}}
	}
	return user.Namespaces
}
