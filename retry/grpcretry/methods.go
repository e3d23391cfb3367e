package grpcretry

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// methodName matches what WithIdempotent accepts.
var methodName = regexp.MustCompile(`^/([^/\s*]+/[^/\s*]*)?$`)

// isIdempotent reports whether a method's definition says that it is, or it is
// among the declared methods, or has one of the declared prefixes, which end in a slash.
func isIdempotent(method string, declared []string) bool {
	if slices.ContainsFunc(declared, func(name string) bool {
		return name == method || strings.HasSuffix(name, "/") && strings.HasPrefix(method, name)
	}) {
		return true
	}
	name := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return false
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}
