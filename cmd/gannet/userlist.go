package main

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/gannetmq/gannet/codec"
)

type userListCommand struct {
	jsonFlag
	Accounts accountsFlags `embed:""`
}

var userListing = listing[codec.UserInfo]{
	heading: append([]string{"NAME", "ROLE", "LOGIN", "NAMESPACES", "RULES"}, usageHeading...),
	row: func(u codec.UserInfo) []string {
		rules := u.Read.Len() + u.Write.Len()
		return append([]string{u.Name, roleCell(u), loginCell(u), strings.Join(namespaceNames(u), ","), strconv.Itoa(rules)},
			usageCells(u.Usage, u.Limits)...)
	},
}

func (c *userListCommand) Run() error {
	return c.Accounts.manage(func(ctx context.Context, a accounts) error {
		users, err := a.Users(ctx)
		if err != nil {
			return err
		}
		for i := range users {
			users[i].Namespaces = namespacesOf(users[i].User)
		}
		return userListing.print(users, c.JSON)
	})
}

type userShowCommand struct {
	Name userName `arg:"" help:"Its name."`
	jsonFlag
	Accounts accountsFlags `embed:""`
}

func (c *userShowCommand) Run() error {
	return c.Accounts.manage(func(ctx context.Context, a accounts) error {
		user, err := a.User(ctx, string(c.Name))
		if err != nil {
			return err
		}
		if user.Namespaces = namespacesOf(user.User); c.JSON {
			return userListing.print([]codec.UserInfo{user}, true)
		}
		return showUser(user)
	})
}

// showUser prints a line for each property, rule and namespace.
func showUser(u codec.UserInfo) (err error) {
	show := func(label string, values ...string) {
		for _, value := range values {
			err = cmp.Or(err, say("%-14s %s", label, value))
		}
	}
	show("name", u.Name)
	show("role", roleCell(u))
	show("login", loginCell(u))
	show("namespace", namespaceNames(u)...)
	show("read", u.Read.Allow...)
	show("deny-read", u.Read.Deny...)
	show("write", u.Write.Allow...)
	show("deny-write", u.Write.Deny...)
	for i, cell := range usageCells(u.Usage, u.Limits) {
		show(strings.ToLower(usageHeading[i]), cell)
	}
	return err
}

func namespaceNames(u codec.UserInfo) (names []string) {
	for _, n := range u.Namespaces {
		names = append(names, n.String())
	}
	return names
}

func roleCell(u codec.UserInfo) string {
	switch {
	case u.Admin:
		return "administrator"
	case u.Viewer:
		return "viewer"
	}
	return "member"
}

func loginCell(u codec.UserInfo) string {
	switch {
	case u.HasPassword && u.Certificate:
		return "password,certificate"
	case u.HasPassword:
		return "password"
	case u.Certificate:
		return "certificate"
	}
	return "-"
}

func yesOrNo(answer bool) string {
	if answer {
		return "yes"
	}
	return "no"
}
