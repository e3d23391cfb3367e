package retry_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func ExampleAcross() {
	ctx := context.Background()
	query := func(_ context.Context, server string) (string, error) {
		fmt.Println("asking", server)
		if server == "primary:5432" {
			return "", errors.New("connection refused")
		}
		return "42 rows", nil
	}

	servers := policy.NewPool([]string{"primary:5432", "standby:5432"}, policy.InOrder())
	for range 2 {
		fmt.Println(retry.Across(ctx, servers, query))
	}
	fmt.Printf("%+v\n", servers.Members())
	// Output:
	// asking primary:5432
	// asking standby:5432
	// 42 rows <nil>
	// asking standby:5432
	// 42 rows <nil>
	// [{Member:primary:5432 InFlight:0 SetAside:true} {Member:standby:5432 InFlight:0 SetAside:false}]
}

func ExampleAcross_policiesForEachMember() {
	replicas := policy.NewPool([]string{"10.0.0.1:6379"}, policy.WithMemberPolicies(func() []policy.Policy {
		return []policy.Policy{policy.NewBreaker(), policy.NewLimiter()}
	}))
	replicas.Set([]string{"10.0.0.2:6379"}) // as service discovery would

	fmt.Println(retry.Across(context.Background(), replicas, func(_ context.Context, addr string) (string, error) {
		return "PONG from " + addr, nil
	}))
	// Output: PONG from 10.0.0.2:6379 <nil>
}
