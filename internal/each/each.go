// Package each has the few loops over a list that package slices lacks. None changes the list that it is given.
package each

import (
	"cmp"
	"iter"
	"slices"
)

// Map returns what f gives for each item. It is never nil.
func Map[T, U any](items []T, f func(T) U) []U {
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}

// Try is [Map] for a function that may fail. It stops at the first error.
func Try[T, U any](items []T, f func(T) (U, error)) (mapped []U, err error) {
	mapped = make([]U, len(items))
	for i, item := range items {
		if mapped[i], err = f(item); err != nil {
			return nil, err
		}
	}
	return mapped, nil
}

// Sum adds up what f gives for the items.
func Sum[T any, N ~int | ~int64 | ~float64](items []T, f func(T) N) (sum N) {
	for _, item := range items {
		sum += f(item)
	}
	return sum
}

// Most returns the largest that f gives for the items, or zero if none is above that.
func Most[T any, N cmp.Ordered](items []T, f func(T) N) (most N) {
	for _, item := range items {
		if n := f(item); n > most {
			most = n
		}
	}
	return most
}

// Keep returns the items that pass a test, or nil if none does.
func Keep[T any](items []T, test func(T) bool) (kept []T) {
	for _, item := range items {
		if test(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Distinct returns the first item that has each key, in order.
func Distinct[T any, K comparable](items []T, key func(T) K) []T {
	seen := map[K]bool{}
	return Keep(items, func(item T) (isNew bool) {
		k := key(item)
		isNew, seen[k] = !seen[k], true
		return isNew
	})
}

// Find returns the first item that passes a test, as a pointer into the list, or nil.
func Find[T any](items []T, test func(T) bool) *T {
	if i := slices.IndexFunc(items, test); i >= 0 {
		return &items[i]
	}
	return nil
}

// First returns the first item that passes a test, or else the zero value. It is [Find] for a list of pointers.
func First[T any](items []T, test func(T) bool) T { return *cmp.Or(Find(items, test), new(T)) }

// Group gathers the items that have one key, in the order in which the keys first come.
func Group[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := places[k]; !seen {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], item)
	}
	return groups
}

// Run yields each run of neighbouring items that are the same as its first, as a part of the list.
func Run[T any](items []T, same func(first, item T) bool) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for start, end := 0, 1; start < len(items); end++ {
			if end < len(items) && same(items[start], items[end]) {
				continue
			}
			if !yield(items[start:end:end]) {
				return
			}
			start = end
		}
	}
}

// WithNew returns a list with those of the items that it lacks. It never writes into the list's own array.
func WithNew[S ~[]T, T comparable](list S, items ...T) S {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}
