package openairetry_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/docs/recipes/sdks/openairetry"
	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
)

var (
	question = openai.ChatCompletionNewParams{Model: "model", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")}}
	answer   = ht.Reply(200, `{"choices": [{"message": {"content": "hello"}}]}`, "Content-Type", "application/json")
)

func refusal(status int, headers ...string) http.HandlerFunc {
	return ht.Reply(status, `{"error": {"message": "no"}}`, append(headers, "Content-Type", "application/json", "Retry-After-Ms", "1")...)
}

// connect returns a service that reads nothing from the environment.
func connect(t *testing.T, opts []option.RequestOption, script ...http.HandlerFunc) (*openai.ChatCompletionService, *ht.Server) {
	server := ht.Loopback(t, ht.HTTP1, script...)
	return new(openai.NewChatCompletionService(append(opts, option.WithBaseURL(server.URL), option.WithAPIKey("dummy"))...)), server
}

func TestCompletions(t *testing.T) {
	for name, tt := range map[string]struct {
		script           []http.HandlerFunc
		requests, status int
		unknown          bool
	}{
		"429 twice":    {[]http.HandlerFunc{refusal(429), refusal(429), answer}, 3, 0, false},
		"429 for good": {[]http.HandlerFunc{refusal(429)}, 4, 429, false},
		"told not to":  {[]http.HandlerFunc{refusal(429, "X-Should-Retry", "false")}, 1, 429, false},
		"500":          {[]http.HandlerFunc{refusal(500), answer}, 1, 500, false},
		"a lost reply": {[]http.HandlerFunc{ht.Abort, answer}, 1, 0, true},
		"a cut reply":  {[]http.HandlerFunc{ht.CutAfter(5, answer, ht.Abort), answer}, 1, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			chat, server := connect(t, openairetry.Options(rig.Instant()), tt.script...)
			_, err := chat.New(t.Context(), question)
			status := 0
			if api, ok := errors.AsType[*openai.Error](err); ok {
				status = api.StatusCode
			} else if !tt.unknown {
				rig.Must(t, err)
			}
			rig.Equal(t, "requests, status and doubt", []any{tt.requests, tt.status, tt.unknown},
				[]any{server.Count(), status, errors.Is(err, httpx.ErrOutcomeUnknown)})
		})
	}
}

func TestWithTheSDKsRetriesLeftOn(t *testing.T) {
	for requests, failure := range map[int]http.HandlerFunc{12: refusal(429), 3: ht.Abort} {
		chat, server := connect(t, openairetry.Options(rig.Instant())[:1], failure)
		_, _ = chat.New(t.Context(), question)
		rig.Equal(t, "requests", requests, server.Count())
	}
}

func TestAStreamThatGoesQuiet(t *testing.T) {
	const event = "data: {\"choices\": [{\"delta\": {\"content\": \"hel\"}}]}\n\n"
	quiet := ht.CutAfter(len(event), ht.Reply(200, event+event, "Content-Type", "text/event-stream"), ht.Hang)
	chat, server := connect(t, openairetry.Options(httpx.WithIdleTimeout(time.Second)), refusal(429), quiet)

	stream, text := chat.NewStreaming(t.Context(), question), ""
	defer stream.Close()
	for stream.Next() {
		text += stream.Current().Choices[0].Delta.Content
	}

	rig.ErrorIs(t, stream.Err(), context.DeadlineExceeded)
	rig.Equal(t, "text and requests", []any{"hel", 2}, []any{text, server.Count()})
}
