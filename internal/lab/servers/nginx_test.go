package servers

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil/daemon"
)

// A protocol is spelled as in http.Response.Proto.
type protocol string

const (
	http1 protocol = "HTTP/1.1"
	http2 protocol = "HTTP/2.0" // over TLS
)

// onBothProtocols runs test once for each.
func onBothProtocols(t *testing.T, test func(*testing.T, protocol)) {
	t.Run("h1", func(t *testing.T) { test(t, http1) })
	t.Run("h2", func(t *testing.T) { test(t, http2) })
}

// nginxConfig takes the listen directive's arguments and the server's other
// directives. Every path is relative, so nothing is written outside the folder.
const nginxConfig = `
daemon off;
pid nginx.pid;
error_log stderr notice;
events {}
http {
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	ssl_certificate tls.pem;
	ssl_certificate_key tls.pem;
	proxy_next_upstream off; # any repeat is then the client's
	limit_req_zone $server_port zone=per_minute:32k rate=1r/m;
	limit_req_zone $server_port zone=per_second:32k rate=1r/s;
	limit_req_zone $server_port zone=brisk:32k rate=50r/s;
	server {
		listen %s;
		root .;
		%s
	}
}
`

// An nginx is a running instance, which serves the files of its folder.
type nginx struct {
	*daemon.Server
	t       *testing.T
	command daemon.Command
	port    daemon.TCPPort
	proto   protocol
	url     string
	roots   *x509.CertPool
}

func startNginx(t *testing.T, proto protocol, directives string) *nginx {
	t.Helper()
	program, dir := daemon.Find(t, "nginx"), daemon.Dir(t)
	n := &nginx{t: t, port: daemon.Port(t), proto: proto}
	n.command = daemon.Command{Path: program, Args: []string{"-p", dir, "-c", "nginx.conf", "-e", "stderr"}, Dir: dir}
	listen := n.port.Addr()
	if n.url = "http://" + listen; proto == http2 {
		n.url, listen = "https://"+listen, listen+" ssl http2"
	}
	n.installCertificate()
	n.publish("nginx.conf", fmt.Appendf(nil, nginxConfig, listen, directives))
	n.start()
	return n
}

// proxyTo returns the directive that hands every request to app.
func proxyTo(app *httptest.Server) string { return "location / { proxy_pass " + app.URL + "; }" }

func (n *nginx) start() {
	n.t.Helper()
	n.Server = n.command.Start(n.t, n.port)
}

// pool returns a transport that speaks the instance's protocol and no other.
func (n *nginx) pool() *http.Transport {
	var only http.Protocols
	only.SetHTTP1(n.proto == http1)
	only.SetHTTP2(n.proto == http2)
	return &http.Transport{Protocols: &only, TLSClientConfig: &tls.Config{RootCAs: n.roots}, MaxIdleConnsPerHost: 100}
}

// publish puts a file in place in one step, and returns its path.
func (n *nginx) publish(name string, content []byte) string {
	n.t.Helper()
	path := filepath.Join(n.command.Dir, name)
	draft := path + ".new"
	must(n.t, os.WriteFile(draft, content, 0o600))
	must(n.t, os.Chmod(draft, 0o644)) // whatever the umask: nginx may be another user
	must(n.t, os.Rename(draft, path))
	return path
}

// installCertificate borrows the loopback certificate of package httptest.
func (n *nginx) installCertificate() {
	n.t.Helper()
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(n.t, err)
	n.roots = x509.NewCertPool()
	n.roots.AddCert(lender.Certificate())
	n.publish("tls.pem", append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...))
}
