package admin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/client"
)

const apiPrefix = "/api/v1"

// route is a method at a path. Names go in the query, as browsers take "." and ".." out of a path however they are spelled.
type route struct {
	method, path string
	access       access
	// required and optional name its parameters.
	required, optional []string
	handle             handler
}

// A handler answers, or returns why not.
type handler func(*call) error

// access says who gets as far as a route's handler.
type access uint8

const (
	users access = iota
	administrators
	// anybody needs no login.
	anybody
	// anySite is anybody, also by a link on a foreign page, and with any query.
	anySite
)

// on makes a route of a method, a path and parameters, with spaces between them. Those that are optional end in "?".
func on(signature string, access access, handle handler) route {
	words := strings.Fields(signature)
	r := route{method: words[0], path: words[1], access: access, handle: handle}
	for _, word := range words[2:] {
		if name, isOptional := strings.CutSuffix(word, "?"); isOptional {
			r.optional = append(r.optional, name)
		} else {
			r.required = append(r.required, name)
		}
	}
	return r
}

func apiRoutes() []route {
	const (
		paged  = " after? limit? match?"
		peeked = " namespace? pattern after? limit? payload_limit?"
		sent   = " priority? qos? persistent? any? hold? retain? key? ttl? cost? reply_to? notify? compress? header? also?"
	)
	all := []route{
		on("GET /openapi.json", anySite, fileHandler("openapi.json", openAPI)),
		on("GET /session", anybody, (*call).whoAmI),
		on("POST /session", anybody, (*call).logIn),
		on("DELETE /session", anybody, (*call).logOut),

		on("GET /status", users, gives(status)),
		on("GET /history since? after? limit?", users, gives(history)),
		on("GET /store", users, gives(store)),
		on("GET /backup", users, (*call).backup),
		on("GET /events"+paged, users, gives(eventList.page)),
		on("GET /connections"+paged, users, gives(connectionList.page)),
		on("DELETE /connection id", users, does(disconnect)),
		on("GET /subscriptions connection?"+paged, users, gives(subscriptionList.page)),
		on("GET /subjects namespace?"+paged, users, gives(subjectList.page)),

		on("GET /cluster", users, gives(cluster)),
		on("POST /node/drain node", users, does(drainNode)),
		on("DELETE /node node", users, does(removeNode)),

		on("GET /users"+paged, users, gives(userList.page)),
		on("POST /users", users, takes(withPassword((*client.Conn).AddUser))),
		on("GET /user name", users, gives(user)),
		on("PUT /user", users, takes(withPassword((*client.Conn).SetUser))),
		on("DELETE /user name", users, does(removeUser)),
		on("GET /user/can name action subject", users, gives(can)),
		on("GET /namespaces"+paged, users, gives(namespaceList.page)),
		on("PUT /namespace name", users, setNamespace),
		on("GET /licences"+paged, users, gives(licenceList.page)),

		on("GET /durables namespace? deepest?"+paged, users, gives(durableList.page)),
		on("PUT /durable namespace?", users, takes((*client.Conn).PutDurable)),
		on("DELETE /durable namespace? name", users, does(removeDurable)),
		on("GET /queues namespace? deepest?"+paged, users, gives(queueList.page)),
		on("GET /queues/messages"+peeked, users, peeks((*client.Conn).Peek)),
		on("GET /dead-letters"+peeked, users, ofDeadLetters(peeks((*client.Conn).Peek))),
		on("DELETE /dead-letters namespace? pattern", users, ofDeadLetters(counts((*client.Conn).Purge))),
		on("POST /dead-letters/resend namespace? pattern", users, counts((*client.Conn).Resend)),
		on("GET /messages since?"+peeked, users, (*call).replay),
		on("DELETE /messages namespace? pattern", users, counts((*client.Conn).Purge)),
		on("GET /retained"+peeked, users, peeks((*client.Conn).PeekRetained)),

		on("GET /topics namespace?"+paged, users, gives(topicList.page)),
		on("POST /topics namespace?", users, takes((*client.Conn).CreateTopic)),
		on("GET /topic namespace? name", users, gives(topic)),
		on("PUT /topic namespace?", users, takes((*client.Conn).SetTopic)),
		on("DELETE /topic namespace? name purge?", users, does(deleteTopic)),
		on("GET /links namespace?"+paged, users, gives(linkList.page)),
		on("POST /links namespace?", users, exchanges((*client.Conn).AddLink)),
		on("PUT /link namespace?", users, exchanges((*client.Conn).SetLink)),
		on("DELETE /link namespace? from to remote?", users, does(removeLink)),

		on("POST /publish namespace? subject"+sent, users, (*call).publish),
		on("GET /tail namespace? pattern payload_limit?", users, (*call).tail),
	}
	for i := range all {
		all[i].path = apiPrefix + all[i].path
	}
	return all
}

func routes() []route {
	return slices.Concat(apiRoutes(), consoleRoutes(), profileRoutes(), []route{
		on("GET /metrics", users, (*call).metrics),
		on("GET /healthz", anySite, (*call).health),
		on("GET /readyz", anySite, (*call).readiness),
	})
}

func byPath(routes []route) map[string]map[string]*route {
	paths := map[string]map[string]*route{}
	for _, r := range routes {
		if paths[r.path] == nil {
			paths[r.path] = map[string]*route{}
		}
		if paths[r.path][r.method] = &r; r.access == anySite {
			paths[r.path][http.MethodHead] = &r
		}
	}
	return paths
}
