package engine

import (
	"context"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/paging"
)

// An answer that lists users ends with the one that brings it to so many rules.
const pageRules = 2 * codec.MaxRules

// serve answers a request, and names what that changes.
func (a *Accounts) serve(ctx context.Context, request *codec.Admin) (items []codec.Item, changed string, err error) {
	switch user := request.User; request.Operation {
	case codec.AddUser:
		return nil, user.Name, a.AddUser(ctx, user, string(request.Password))
	case codec.SetUser:
		return nil, user.Name, a.SetUser(ctx, user, string(request.Password))
	case codec.RemoveUser:
		return nil, user.Name, a.RemoveUser(ctx, user.Name)
	case codec.SetNamespace:
		return nil, request.Namespace.String(), a.SetNamespace(ctx, request.Namespace, request.Limits)
	case codec.DescribeUser:
		info, err := a.User(ctx, user.Name)
		return []codec.Item{{User: &info}}, "", err
	case codec.ListUsers:
		return a.pageOfUsers(ctx, request), "", nil
	default:
		page := paging.New[codec.Item](request.After, request.Limit)
		for _, info := range a.namespaces() {
			page.Add(info.Namespace.String(), codec.Item{Namespace: &info})
		}
		return page.Items(), "", nil
	}
}

func (a *Accounts) pageOfUsers(ctx context.Context, request *codec.Admin) (items []codec.Item) {
	page := paging.New[string](request.After, request.Limit)
	for _, name := range a.catalog.Names() {
		page.Add(name, name)
	}
	rules := 0
	for u := range a.usersNamed(ctx, page.Items()) {
		items = append(items, codec.Item{User: &u})
		if rules += u.Read.Len() + u.Write.Len() + len(u.Namespaces); rules >= pageRules {
			break
		}
	}
	return items
}
