package admin

import (
	"errors"
	"net/http"
	"time"

	"github.com/gannetmq/gannet/codec"
)

var (
	errNoLogin      = notLoggedIn.because("log in with HTTP Basic, or at %s/session", apiPrefix)
	errSessionEnded = notLoggedIn.because("the session has ended; log in again")
)

// identify goes by the Authorization header, or else by the cookie. While there are no users, it needs neither.
func (c *call) identify() error {
	if user, password, isBasic := c.r.BasicAuth(); isBasic {
		return c.logInAs(user, password)
	} else if c.r.Header.Get("Authorization") != "" {
		return notLoggedIn.because("the Authorization header must be of the scheme Basic")
	}
	if !c.server.config.Broker.HasUsers() {
		return c.logInAs("", "")
	}
	if c.session = c.cookieSession(); c.session == nil {
		return errNoLogin
	}
	role, err := c.session.login.Role()
	if err != nil {
		c.session.end()
		return errSessionEnded
	}
	c.login, c.role = c.session.login, role
	return nil
}

func (c *call) logInAs(user, password string) error {
	login, err := c.server.config.Broker.LogIn(c.ctx, c.peer, user, password)
	if err == nil {
		c.login = login
		c.role, err = login.Role()
	}
	return err
}

func (c *call) cookieSession() *session {
	cookie, err := c.r.Cookie(c.server.sessions.cookie)
	if err != nil {
		return nil
	}
	return c.server.sessions.find(cookie.Value)
}

func (c *call) setCookie(token string, maxAge time.Duration) {
	http.SetCookie(c.w, &http.Cookie{
		Name: c.server.sessions.cookie, Value: token, Path: "/", MaxAge: int(maxAge.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: c.r.TLS != nil,
	})
}

type credentials struct {
	User     string `json:"user"`
	Password string `json:"password"`
}

type identity struct {
	LoggedIn   bool              `json:"logged_in"`
	HasUsers   bool              `json:"has_users"`
	User       string            `json:"user,omitempty"`
	Role       Role              `json:"role,omitempty"`
	Namespaces []codec.Namespace `json:"namespaces,omitempty"`
}

func (c *call) tellIdentity() {
	who := identity{HasUsers: c.server.config.Broker.HasUsers()}
	if c.login != nil {
		who.LoggedIn, who.User, who.Role, who.Namespaces = true, c.login.User(), c.role, c.login.Namespaces()
	}
	c.answer(http.StatusOK, who)
}

func (c *call) whoAmI() error {
	if err := c.identify(); err != nil && !errors.Is(err, errNoLogin) && !errors.Is(err, errSessionEnded) {
		return err
	}
	c.tellIdentity()
	return nil
}

func (c *call) logIn() error {
	given, err := c.decode[credentials](maxLoginBytes)
	if err == nil {
		err = c.logInAs(given.User, given.Password)
	}
	if err != nil {
		return err
	}
	c.endSession()
	c.setCookie(c.server.sessions.begin(c.login).token, sessionTime)
	c.tellIdentity()
	return nil
}

func (c *call) logOut() error {
	c.endSession()
	c.setCookie("", -time.Second)
	c.done()
	return nil
}

func (c *call) endSession() {
	if s := c.cookieSession(); s != nil {
		s.end()
	}
}
