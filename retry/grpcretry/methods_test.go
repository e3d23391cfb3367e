package grpcretry_test

import (
	"context"
	"errors"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/grpcretry"
)

// This registers a service as its generated code would.
func init() {
	const empty = `input_type: ".shop.Empty" output_type: ".shop.Empty"`
	var file descriptorpb.FileDescriptorProto
	parsed := prototext.Unmarshal([]byte(`name: "shop.proto" package: "shop" message_type {name: "Empty"}
		service {
			name: "Stock"
			method {name: "Get" `+empty+` options {idempotency_level: NO_SIDE_EFFECTS}}
			method {name: "Set" `+empty+` options {idempotency_level: IDEMPOTENT}}
			method {name: "Add" `+empty+`}
		}`), &file)
	descriptor, built := protodesc.NewFile(&file, nil)
	if err := errors.Join(parsed, built, protoregistry.GlobalFiles.RegisterFile(descriptor)); err != nil {
		panic(err)
	}
}

func TestWhichMethodsAreIdempotent(t *testing.T) {
	retries := grpcretry.New(grpcretry.WithIdempotent("/shop.Cart/List"), grpcretry.WithIdempotent("/shop.Search/"),
		grpcretry.WithRetry(retry.WithMaxAttempts(1)), grpcretry.WithHostPolicies(nil))
	conn := connect(t, "unused", retries).conn
	lose := func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
		return unavailable(ctx, nil)
	}
	for method, want := range map[string]bool{
		"/shop.Stock/Get": true, "/shop.Stock/Set": true, "/shop.Cart/List": true, "/shop.Search/Find": true,
		"/shop.Stock/Add": false, "/shop.Stock/Missing": false, "/shop.Stock": false, "": false,
		"/shop.Cart/ListAndClear": false, "/shop.SearchAdmin/Drop": false,
	} {
		err := retries.Unary(t.Context(), method, nil, nil, conn, lose)
		testutil.Equal(t, method, !errors.Is(err, retry.ErrUnsafe), want)
	}
}
