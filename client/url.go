package client

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	defaultPort = "7420"

	tcpScheme = "gannet"
	tlsScheme = "gannet+tls"
	udpScheme = "gannet+udp"
)

// commaInPassword finds an @ with a comma, and no scheme, before it. Splitting
// there would dial the first half of a password, and quote it in an error.
var commaInPassword = regexp.MustCompile(`,[^,/]*@`)

// server is one broker's address, and what to log in with there.
type server struct {
	scheme, address                string
	group, product, user, password string
}

// parseServers reads a list of URLs. Its errors quote no part of a URL that
// could be a password.
func parseServers(list string) ([]server, error) {
	if commaInPassword.MatchString(list) {
		return nil, fmt.Errorf("%w: spell a comma in a password %%2C, and start each URL of a list with gannet:// if it has a login", ErrInvalidURL)
	}
	var servers []server
	for text := range strings.SplitSeq(list, ",") {
		s, err := parseServer(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%w: %w; the form is host:port or gannet://user:password@host:port/group/product", ErrInvalidURL, err)
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func parseServer(text string) (server, error) {
	if text == "" {
		return server{}, errors.New("it is empty")
	}
	if !strings.Contains(text, "://") {
		text = "gannet://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		return server{}, errors.New("its port is not a number, or it has a character that needs %XX")
	}
	if u.Scheme != tcpScheme && u.Scheme != tlsScheme && u.Scheme != udpScheme {
		return server{}, fmt.Errorf("the scheme %q is none of %s, %s and %s", u.Scheme, tcpScheme, tlsScheme, udpScheme)
	}
	port := cmp.Or(u.Port(), defaultPort)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return server{}, errors.New("its port must be 1 to 65535")
	}
	s := server{scheme: u.Scheme, address: net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), port), user: u.User.Username()}
	s.password, _ = u.User.Password()
	s.group, s.product, _ = strings.Cut(strings.TrimSuffix(strings.TrimPrefix(u.Path, "/"), "/"), "/")
	if strings.Contains(s.product, "/") {
		return server{}, errors.New("its path has more than a group and a product")
	}
	return s, nil
}
