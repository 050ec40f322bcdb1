package relay

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"time"
)

// certificateVariables name the file of trusted certificates to OpenSSL, requests, curl, git and boto3.
var certificateVariables = []string{
	"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE",
}

// An authority signs a certificate for any host. Its key never leaves this process.
type authority struct {
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
}

// newAuthority makes an authority, and writes its certificate to a file.
func newAuthority(path string) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	own := template("convcliff's relay")
	own.IsCA, own.KeyUsage = true, x509.KeyUsageCertSign
	signed, err := x509.CreateCertificate(rand.Reader, own, own, key.Public(), key)
	if err != nil {
		return nil, err
	}
	if own, err = x509.ParseCertificate(signed); err != nil {
		return nil, err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	return &authority{key, own}, os.WriteFile(path, text, 0o600)
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
	}
}

// configFor returns the settings of a TLS server that stands for a host.
func (a *authority) configFor(host string) *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		leaf := template("relayed by convcliff")
		leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = []net.IP{ip}
		} else {
			leaf.DNSNames = []string{host}
		}
		signed, err := x509.CreateCertificate(rand.Reader, leaf, a.certificate, a.key.Public(), a.key)
		return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: a.key}, err
	}}
}

// newTransport returns a client that trusts what the program would have trusted, such as a company's own authority.
func newTransport() *http.Transport {
	trusted, err := x509.SystemCertPool()
	if err != nil {
		trusted = x509.NewCertPool()
	}
	for _, name := range certificateVariables {
		if certificates, err := os.ReadFile(os.Getenv(name)); err == nil {
			trusted.AppendCertsFromPEM(certificates)
		}
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: trusted},
		DisableCompression: true, IdleConnTimeout: 30 * time.Second,
	}
}
