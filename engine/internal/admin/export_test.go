package admin

import (
	"reflect"

	"github.com/gannetmq/gannet/internal/jsonmessage"
)

// Route is what the tests know of one.
type Route struct {
	Method, Path       string
	Required, Optional []string
}

func Routes() (all []Route) {
	for _, r := range routes() {
		all = append(all, Route{r.method, r.path, r.required, r.optional})
	}
	return all
}

// The bodies that are not the codec's.
type (
	Message   = jsonmessage.Message
	Published = published
	Identity  = identity
	Decision  = decision
	Count     = count
	ErrorBody = errorBody

	Page[T any] = page[T]
)

var (
	Account     = reflect.TypeFor[account]()
	Credentials = reflect.TypeFor[credentials]()
)
