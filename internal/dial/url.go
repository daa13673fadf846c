// Package dial reaches a broker and logs in, for a client and for a link from another broker.
package dial

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const defaultPort = "7420"

// The schemes.
const (
	TCP = "gannet"
	TLS = "gannet+tls"
	UDP = "gannet+udp"
)

// ErrInvalidURL is wrapped by the errors of Parse.
var ErrInvalidURL = errors.New("invalid broker URL")

// commaInPassword finds an @ with a comma, and no scheme, before it. Splitting
// there would dial the first half of a password, and quote it in an error.
var commaInPassword = regexp.MustCompile(`,[^,/]*@`)

// Server is one broker's address, and what to log in with there.
type Server struct {
	Scheme, Address                string
	Group, Product, User, Password string
	// name is what its certificate must be for, if not for the host of its address.
	name string
}

// Parse reads a list of URLs. Its errors quote no part of a URL that
// could be a password.
func Parse(list string) ([]Server, error) {
	if commaInPassword.MatchString(list) {
		return nil, fmt.Errorf("%w: spell a comma in a password %%2C, and start each URL of a list with gannet:// if it has a login", ErrInvalidURL)
	}
	var servers []Server
	for text := range strings.SplitSeq(list, ",") {
		s, err := parseServer(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%w: %w; the form is host:port or gannet://user:password@host:port/group/product", ErrInvalidURL, err)
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func parseServer(text string) (Server, error) {
	if text == "" {
		return Server{}, errors.New("it is empty")
	}
	if !strings.Contains(text, "://") {
		text = "gannet://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		return Server{}, errors.New("its port is not a number, or it has a character that needs %XX")
	}
	if u.Scheme != TCP && u.Scheme != TLS && u.Scheme != UDP {
		return Server{}, fmt.Errorf("the scheme %q is none of %s, %s and %s", u.Scheme, TCP, TLS, UDP)
	}
	port := cmp.Or(u.Port(), defaultPort)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return Server{}, errors.New("its port must be 1 to 65535")
	}
	s := Server{Scheme: u.Scheme, Address: net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), port), User: u.User.Username()}
	s.Password, _ = u.User.Password()
	s.Group, s.Product, _ = strings.Cut(strings.TrimSuffix(strings.TrimPrefix(u.Path, "/"), "/"), "/")
	if strings.Contains(s.Product, "/") {
		return Server{}, errors.New("its path has more than a group and a product")
	}
	return s, nil
}

// Name returns what tells some servers from others: no scheme and no login.
func Name(servers []Server) string {
	var names []string
	for _, s := range servers {
		names = append(names, strings.TrimRight(strings.ToLower(s.Address)+"/"+s.Group+"/"+s.Product, "/"))
	}
	return strings.Join(names, ",")
}

// URL is the reverse of Parse.
func URL(servers []Server) string {
	var urls []string
	for _, s := range servers {
		u := url.URL{Scheme: s.Scheme, Host: s.Address, Path: strings.TrimRight("/"+s.Group+"/"+s.Product, "/")}
		if s.Password != "" {
			u.User = url.UserPassword(s.User, s.Password)
		} else if s.User != "" {
			u.User = url.User(s.User)
		}
		urls = append(urls, strings.ReplaceAll(u.String(), ",", "%2C"))
	}
	return strings.Join(urls, ",")
}

// PublicURL is URL without the passwords.
func PublicURL(servers []Server) string {
	servers = slices.Clone(servers)
	for i := range servers {
		servers[i].Password = ""
	}
	return URL(servers)
}
