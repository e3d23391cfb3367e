// Package isnil finds the nil that an interface can hide.
package isnil

import "reflect"

// Value reports whether an interface holds nothing, or a nil pointer.
func Value[I any](i I) bool {
	v := reflect.ValueOf(i)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}
