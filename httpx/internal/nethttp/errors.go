// Package nethttp has all that depends on the texts of net/http's errors, and
// on its version. Its tests provoke each text from net/http itself, so that a
// release of Go that rewords one is noticed.
package nethttp

import (
	"compress/flate"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// net/http gives these errors no type. An error can quote the server, or wrap
// an inner layer's words, so only the start of the innermost one counts.
var (
	// The request is refused before a connection is sought.
	rejectedTexts = []string{
		"unsupported protocol scheme",
		"net/http: invalid header",
		"net/http: invalid trailer",
		"net/http: invalid method",
		"http: nil Request.",
		"http: no Host in request URL",
	}
	// The request is refused as its headers are about to be written.
	unwritableTexts = []string{
		"http: invalid Host header",
		"http: Request.ContentLength=",
		"net/http: can't write control character in Request.URL",
		"invalid Host header",
		"invalid Connection request header",
		"invalid Upgrade request header",
		"invalid Transfer-Encoding request header",
		"invalid Trailer key",
		"invalid request :path",
		"request header list larger than",
	}
	// The body does not match ContentLength, which shows once it is on its way.
	wrongLengthTexts = []string{
		"http: ContentLength=",
		"http2: request body larger than specified content length",
	}
	oversizedText = regexp.MustCompile(`^net/http: server response headers exceeded|^(stream error: .*)?http2: response header list larger than`)
	// A request without GetBody wrote nothing, or the server promised that it
	// processed nothing (RFC 9113, section 8.7).
	unprocessedText = regexp.MustCompile(`^net/http: cannot rewind body after connection loss$|` +
		`^http2: Transport: cannot retry err \[(http2: Transport received Server's graceful shutdown GOAWAY|stream error: stream ID \d+; REFUSED_STREAM[^]]*)\]`)

	// The TLS alerts that say that a record was damaged or the peer had a
	// passing fault. During the handshake, every other alert is a disagreement.
	passingAlerts = []string{"internal error", "bad record MAC", "record overflow", "decryption failed"}
	// TLS 1.3 judges a client's certificate after the client's handshake is over.
	lateRefusal = regexp.MustCompile(`certificate|access denied|handshake failure|error decrypting message`)

	// Where net/http or http.Client quotes a header, a path or a Location.
	quotedInput = regexp.MustCompile(`((?:malformed|invalid request :path|invalid [\w-]+ request header|failed to parse Location header)[^"[]*?):? ["[].*`)
)

// innermost returns the text of the last error in the chain of err.
func innermost(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

func startsWith(err error, texts []string) bool {
	text := innermost(err)
	return slices.ContainsFunc(texts, func(start string) bool { return strings.HasPrefix(text, start) })
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Rejected reports whether net/http refused the request before it sought a connection.
func Rejected(err error) bool { return startsWith(err, rejectedTexts) }

// Unwritable reports whether it refused to write the request's headers.
func Unwritable(err error) bool { return startsWith(err, unwritableTexts) }

// Invalid reports whether err is any fault in the request itself.
func Invalid(err error) bool {
	return Rejected(err) || Unwritable(err) || startsWith(err, wrongLengthTexts)
}

// Unprocessed reports whether the request was turned away unread.
func Unprocessed(err error) bool { return unprocessedText.MatchString(innermost(err)) }

// Unreachable reports whether err is of a kind that comes only from making a connection.
func Unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect") || is[*net.DNSError](err) || proxyStatus(err) != 0
}

// proxyStatus returns the status with which a proxy refused a CONNECT, or 0.
// net/http gives only the reason phrase.
func proxyStatus(err error) int {
	text := innermost(err)
	for status := http.StatusMultipleChoices; status <= http.StatusNetworkAuthenticationRequired; status++ {
		if phrase := http.StatusText(status); phrase != "" && strings.EqualFold(text, phrase) {
			return status
		}
	}
	return 0
}

// Transient reports whether another attempt might not meet err. It assumes so
// unless it knows better: many passing faults have no type, and a wrong guess
// costs only a few attempts. connected says that the request had a connection,
// and so that any handshake was over. retryable judges a proxy's status.
func Transient(err error, connected bool, retryable func(status int) bool) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	if _, alert, ok := strings.Cut(err.Error(), "remote error: tls: "); ok {
		return slices.Contains(passingAlerts, alert) || connected && !lateRefusal.MatchString(alert)
	}
	if oversizedText.MatchString(innermost(err)) {
		return false
	}
	if connected {
		return !badCertificate(err)
	}
	if status := proxyStatus(err); status != 0 {
		return retryable(status)
	}
	return !badCertificate(err) && !is[tls.RecordHeaderError](err) && !is[*net.AddrError](err)
}

func badCertificate(err error) bool {
	return is[*tls.CertificateVerificationError](err) ||
		is[x509.UnknownAuthorityError](err) || is[x509.HostnameError](err) || is[x509.CertificateInvalidError](err)
}

// Cut reports whether err, from a response's body, is the connection's or the
// stream's, and not a verdict on the bytes that were read.
func Cut(err error) bool {
	return errors.Is(err, io.ErrUnexpectedEOF) || is[net.Error](err) || startsWith(err, []string{"stream error: ", "http2: "})
}

// Corrupt reports whether err, from a response's body, says that the bytes
// which net/http decompressed cannot be relied on.
func Corrupt(err error) bool {
	return errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) || is[flate.CorruptInputError](err)
}

// Unquote returns the text of an error without the input that net/http quotes in it.
func Unquote(text string) string { return quotedInput.ReplaceAllString(text, "$1") }

// BadRedirect reports whether err is http.Client's refusal to follow a redirect.
func BadRedirect(err error) bool {
	return startsWith(err, []string{"stopped after 10 redirects", "failed to parse Location header"})
}
