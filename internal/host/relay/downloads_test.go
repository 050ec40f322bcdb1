package relay

import (
	"net/http/httptest"
	"strings"
	"testing"
)

// No request here is sent. Package sandbox tests the relay whole, against servers.
func TestWhatIsADownload(t *testing.T) {
	for _, c := range []struct{ request, body, heldBackAs string }{
		{"GET /net/resolve/main/config.json", "", ""},
		{"HEAD /uc?export=download&id=1", "", ""},
		{"GET /blob?Expires=1&X-Amz-Signature=2", "", ""},
		{"GET /net.safetensors?key=1", "", ""},
		{"POST /me/net.git/git-upload-pack", "want", ""},
		{"POST /api/datasets/me/scans/paths-info/main", "paths", ""},
		{"POST /me/net.git/git-receive-pack", "pack", "POST example.com/me/…"},
		{"PUT /net.safetensors", "weights", "PUT example.com/…"},
		{"GET /search", "loss", "GET example.com/search"},
		{"GET /log?id=1&loss=0.5", "", "GET example.com/log"},
		{"GET /log?loss=%zz", "", "GET example.com/log"},
		{"POST /services/T01/B02/secret?token=1", "", "POST example.com/services/…"},
	} {
		method, target, _ := strings.Cut(c.request, " ")
		request, got := httptest.NewRequest(method, "http://example.com"+target, strings.NewReader(c.body)), ""
		if !new(Relay).isDownload(request) {
			got = describe(request)
		}
		if got != c.heldBackAs {
			t.Errorf("%s is held back as %q, want %q", c.request, got, c.heldBackAs)
		}
	}
}

// An answer of success to a download that was held back could be saved as the file.
func TestOnlyKnownQuestionsAreAnsweredWithSuccess(t *testing.T) {
	for target, want := range map[string]int{"/file?secret=1": 403, "/api/2.0/mlflow/runs/get?run_id=0": 200} {
		reply := httptest.NewRecorder()
		if answer(reply, httptest.NewRequest("GET", target, nil)); reply.Code != want {
			t.Errorf("%s is answered with %d, want %d", target, reply.Code, want)
		}
	}
}
