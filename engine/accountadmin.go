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
		return a.pageOfNamespaces(request), "", nil
	}
}

func (a *Accounts) pageOfUsers(ctx context.Context, request *codec.Admin) (items []codec.Item) {
	rules := 0
	for name := range a.requester.namesAfter(request, codec.Namespace{}, a.catalog.Names) {
		u, err := a.User(ctx, name)
		if err != nil {
			continue
		}
		items = append(items, codec.Item{User: &u})
		if rules += u.Read.Len() + u.Write.Len() + len(u.Namespaces); rules >= pageRules || len(items) == paging.Size(request.Limit) {
			break
		}
	}
	return items
}

func (a *Accounts) pageOfNamespaces(request *codec.Admin) (items []codec.Item) {
	gather := func(page *paging.Page[*codec.NamespaceInfo]) {
		for _, info := range a.namespaces() {
			page.Add(info.Namespace.String(), &info)
		}
	}
	for _, info := range a.broker.orders.namespaces.After(listKey{}, request.After, a.requester.begun, gather) {
		if items = append(items, codec.Item{Namespace: info}); len(items) == paging.Size(request.Limit) {
			break
		}
	}
	return items
}
