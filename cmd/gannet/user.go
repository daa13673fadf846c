package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/codec"
)

type userCommand struct {
	Add    userAddCommand    `cmd:"" help:"Make a user. The first is an administrator."`
	List   userListCommand   `cmd:"" help:"List the users."`
	Show   userShowCommand   `cmd:"" help:"Show a user's rules, namespaces and limits."`
	Set    userSetCommand    `cmd:"" help:"Change a user, with effect on its live connections."`
	Remove userRemoveCommand `cmd:"" help:"Remove a user with its durable subscriptions, end its connections and stop its links."`
	Can    userCanCommand    `cmd:"" help:"Say whether a user may read or write a subject, and by which rule."`
}

// userName is an argument that can name a user.
type userName string

func (n *userName) Decode(ctx *kong.DecodeContext) (err error) {
	*n, err = decodeVerbatim(ctx, "name", func(text string) (userName, error) { return userName(text), codec.CheckUserName(text) })
	return err
}

type userAddCommand struct {
	Name          userName      `arg:"" help:"Its name."`
	PasswordStdin bool          `help:"Read the password from stdin. Without this, a terminal is asked."`
	Certificate   bool          `help:"Let it log in with a client certificate whose common name is its name. It then needs no password."`
	Admin         bool          `xor:"role" help:"Let it manage users and the store, and log in to any namespace."`
	Viewer        bool          `xor:"role" help:"Let it see what an administrator sees, in any namespace, and manage nothing."`
	Namespace     []namespace   `sep:"none" placeholder:"GROUP/PRODUCT" help:"Where it may log in; repeat it for more. Default: the namespace of the URL."`
	Accounts      accountsFlags `embed:""`
	Rules         ruleFlags     `embed:"" group:"Rules:"`
	Limits        limitFlags    `embed:"" group:"Limits:"`
}

func (*userAddCommand) Help() string {
	return `A user may do only what a rule allows and none denies. Once there is a user, anonymous clients are refused.

Examples:

	gannet user add root --data /var/lib/gannet --read '>' --write '>'
	gannet user add feed --password-stdin --write 'md.>' < feed.password
	gannet user add risk --certificate --read 'md.>' --deny-read 'md.secret.>' --namespace acme/trading`
}

// AfterApply is called by Kong.
func (c *userAddCommand) AfterApply() error { return c.Limits.check() }

func (c *userAddCommand) user(home codec.Namespace) codec.User {
	user := codec.User{Name: string(c.Name), Admin: c.Admin, Viewer: c.Viewer, Certificate: c.Certificate, Limits: c.Limits.over(codec.Limits{})}
	c.Rules.addTo(&user)
	for _, n := range c.Namespace {
		user.Namespaces = with(user.Namespaces, n.Namespace)
	}
	if len(user.Namespaces) == 0 {
		user.Namespaces = []codec.Namespace{home}
	}
	return user
}

func (c *userAddCommand) Run() (err error) {
	var password string
	if c.PasswordStdin || !c.Certificate {
		if password, err = newPassword(c.PasswordStdin); err != nil {
			return err
		}
	}
	return c.Accounts.makeAndManage(func(ctx context.Context, a accounts) error {
		// The anonymous user exists only until the first other one, which ends this
		// connection, so there is no asking afterwards.
		_, err := a.User(ctx, codec.Anonymous)
		first := err == nil
		if first && c.Viewer {
			return errors.New("the first user is an administrator, so it cannot be a --viewer; add an administrator first")
		}
		user := c.user(homeNamespace(a))
		if err := a.AddUser(ctx, user, password); err != nil {
			return err
		}
		if first {
			user.Admin = true
			note("%q is the first user, and so an administrator; from now on every client must log in, as must links from other brokers, and any links made here so far carry only what its rules allow", user.Name)
		}
		noteIfPowerless(user)
		note("added the user %q", user.Name)
		return nil
	})
}

type userRemoveCommand struct {
	Name     userName      `arg:"" help:"Its name."`
	Consent  consentFlag   `embed:""`
	Accounts accountsFlags `embed:""`
}

func (c *userRemoveCommand) Run() error {
	return c.Accounts.manage(func(ctx context.Context, a accounts) error {
		user, err := a.User(ctx, string(c.Name))
		if err != nil {
			return err
		}
		if err := c.Consent.ask(fmt.Sprintf("remove the user %q, which has %s, with its durable subscriptions and MQTT sessions and all that they are owed", user.Name, counted(user.Usage.Connections, "connection"))); err != nil {
			return err
		}
		if err := a.RemoveUser(ctx, user.Name); err != nil {
			return err
		}
		note("removed the user %q", user.Name)
		return nil
	})
}

type userCanCommand struct {
	Name     userName      `arg:"" help:"Its name."`
	Action   string        `arg:"" enum:"read,write" help:"read or write."`
	Subject  string        `arg:"" help:"The subject, without wildcards, or channel:1234."`
	Accounts accountsFlags `embed:""`

	target target
}

func (*userCanCommand) Help() string {
	return `The exit status is 0 for yes, and 1 for no.

Example:

	gannet user can risk read md.secret.plans`
}

// AfterApply checks the subject, once Kong knows that it is not missing.
func (c *userCanCommand) AfterApply() (err error) {
	name, isChannel := strings.CutPrefix(c.Subject, codec.ChannelPrefix)
	c.target, err = parseTarget(name, isChannel, codec.CheckSubject)
	return err
}

func (c *userCanCommand) Run() error {
	return c.Accounts.manage(func(ctx context.Context, a accounts) error {
		user, err := a.User(ctx, string(c.Name))
		if err != nil {
			return err
		}
		switch allowed, rule, err := user.Decide(c.Action == "write", c.target.address()); {
		case err != nil:
			return err
		case allowed:
			return say("yes: allowed by --%s '%s'", c.Action, rule)
		case rule != "":
			return cmp.Or(say("no: denied by --deny-%s '%s'", c.Action, rule), errAllSaid)
		default:
			return cmp.Or(say("no: no --%s rule matches", c.Action), errAllSaid)
		}
	})
}
