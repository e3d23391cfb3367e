package migration_test

import (
	"context"
	"errors"
)

var errDown = errors.New("down")

// failing returns an operation that always gives a partial result and err, and
// the count of its runs.
func failing(err error) (load func(context.Context) (string, error), runs *int) {
	runs = new(int)
	return func(context.Context) (string, error) {
		*runs++
		return "partial", err
	}, runs
}
