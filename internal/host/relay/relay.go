// Package relay is the HTTP proxy of a program that may download, but must send nothing.
//
// A request that only fetches is passed on (downloads.go). Any other is held back, and answered as if it had
// succeeded, so that the program goes on (answers.go). To tell them apart in HTTPS too, the relay ends the
// program's TLS itself, with certificates that only that program is told to trust (certificates.go).
// It checks the real server's certificate, and uses the proxy that this process's own environment names.
package relay

import (
	"bufio"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Relay is a running proxy.
type Relay struct {
	// Environment has the variables that make the usual HTTP clients use it.
	Environment []string

	outer, inner *http.Server // the second serves what comes through the first one's tunnels
	tunnels      *tunnels
	password     string // as a header has it; other users of this host may be able to reach our port
	authority    *authority
	transport    func() *http.Transport
	dialInside   func(address string) (net.Conn, error)

	mutex     sync.Mutex
	heldBack  []string
	signposts map[string]bool // the addresses that servers have sent the program on to
}

const mostListed = 100

var silent = log.New(io.Discard, "", 0)

// Start serves on a listener, and writes a certificate to folder. dialInside connects to an address of this host
// if the program itself listens there; anything may be sent to that. The caller closes the relay.
func Start(listener net.Listener, folder string, dialInside func(address string) (net.Conn, error)) (*Relay, error) {
	certificate := filepath.Join(folder, "relay.pem")
	authority, err := newAuthority(certificate)
	if err != nil {
		return nil, err
	}
	user := url.UserPassword("convcliff", rand.Text())
	r := &Relay{
		tunnels:  &tunnels{Listener: listener, conns: make(chan net.Conn), closed: make(chan struct{})},
		password: "Basic " + base64.StdEncoding.EncodeToString([]byte(user.String())), authority: authority,
		transport: sync.OnceValue(newTransport), dialInside: dialInside, signposts: map[string]bool{},
	}
	address := (&url.URL{Scheme: "http", User: user, Host: listener.Addr().String()}).String()
	proxies := map[string]string{"http_proxy": address, "https_proxy": address, "all_proxy": "", "no_proxy": ""}
	for name, value := range proxies {
		r.Environment = append(r.Environment, name+"="+value, strings.ToUpper(name)+"="+value)
	}
	for _, name := range certificateVariables {
		r.Environment = append(r.Environment, name+"="+certificate)
	}
	r.outer = &http.Server{Handler: http.HandlerFunc(r.serveProxy), ErrorLog: silent, ReadHeaderTimeout: time.Minute}
	r.inner = &http.Server{Handler: http.HandlerFunc(r.serveTunnel), ErrorLog: silent, ReadHeaderTimeout: time.Minute}
	go r.outer.Serve(listener)  //nolint:errcheck // It ends with Close.
	go r.inner.Serve(r.tunnels) //nolint:errcheck // So does this.
	return r, nil
}

// Close stops the relay.
func (r *Relay) Close() {
	_, _ = r.outer.Close(), r.inner.Close()
}

// TakeHeldBack returns the requests that were held back since the last call, such as "POST example.org/api/log".
func (r *Relay) TakeHeldBack() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	held := r.heldBack
	r.heldBack = nil
	return held
}

func (r *Relay) note(what string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.heldBack) < mostListed && !slices.Contains(r.heldBack, what) {
		r.heldBack = append(r.heldBack, what)
	}
}

func (r *Relay) serveProxy(w http.ResponseWriter, request *http.Request) {
	if request.Header.Get("Proxy-Authorization") != r.password {
		w.Header().Set("Proxy-Authenticate", `Basic realm="convcliff"`)
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	own := r.dialOwnServer(request.URL)
	switch {
	case request.Method == http.MethodConnect:
		r.openTunnel(w, request.URL.Hostname(), own)
	case own != nil:
		defer own.Close() //nolint:errcheck // Nothing is lost if that fails.
		dial := func(string, string) (net.Conn, error) { return own, nil }
		pass(w, request, &http.Transport{Dial: dial}, nil)
	default:
		r.serve(w, request)
	}
}

// dialOwnServer returns a connection if the address is that of a server that the program runs, and else nil.
func (r *Relay) dialOwnServer(to *url.URL) net.Conn {
	ip, _ := netip.ParseAddr(to.Hostname())
	if to.Hostname() != "localhost" && !ip.IsLoopback() && !ip.IsUnspecified() {
		return nil
	}
	conn, _ := r.dialInside(to.Host)
	return conn
}

// openTunnel joins the client to one of the program's own servers, or if that is nil, to our inner one.
func (r *Relay) openTunnel(w http.ResponseWriter, host string, own net.Conn) {
	client, buffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n") // If the client has gone, the next read fails.
	conn := net.Conn(bufferedConn{client, buffer.Reader})
	if own != nil {
		join := func(to, from net.Conn) {
			_, _ = io.Copy(to, from)
			_, _ = to.Close(), from.Close()
		}
		go join(own, conn)
		join(conn, own)
		return
	}
	// Some protocols wait for the server to speak first. Those cannot be downloads.
	_ = client.SetReadDeadline(time.Now().Add(10 * time.Second))
	first, err := buffer.Peek(1)
	const startOfTLS = 0x16
	if err == nil && first[0] == startOfTLS {
		secure := tls.Server(conn, r.authority.configFor(host))
		conn, err = secure, secure.Handshake()
	}
	_ = client.SetReadDeadline(time.Time{})
	if err != nil {
		r.note("a connection to " + host)
		_ = client.Close()
		return
	}
	select {
	case r.tunnels.conns <- conn:
	case <-r.tunnels.closed:
		_ = client.Close()
	}
}

func (r *Relay) serveTunnel(w http.ResponseWriter, request *http.Request) {
	request.URL.Scheme, request.URL.Host = "https", request.Host
	if request.TLS == nil {
		request.URL.Scheme = "http"
	}
	r.serve(w, request)
}

func (r *Relay) serve(w http.ResponseWriter, request *http.Request) {
	if r.isDownload(request) {
		pass(w, request, r.transport(), r.noteSignposts)
		return
	}
	r.note(describe(request))
	answer(w, request)
}

// pass sends a request on. If no server answers, the client's connection is dropped, as it would have failed itself.
func pass(w http.ResponseWriter, request *http.Request, transport http.RoundTripper, look func(*http.Response) error) {
	proxy := httputil.ReverseProxy{
		Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport: transport, ModifyResponse: look, ErrorLog: silent,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	proxy.ServeHTTP(w, request)
}

// tunnels hands connections to an HTTP server, as if it had accepted them.
type tunnels struct {
	net.Listener
	conns  chan net.Conn
	closed chan struct{}
}

func (t *tunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-t.conns:
		return conn, nil
	case <-t.closed:
		return nil, net.ErrClosed
	}
}

func (t *tunnels) Close() error {
	close(t.closed) // The server calls this once.
	return nil
}

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(data []byte) (int, error) { return c.reader.Read(data) }
