package relay

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	// readingPosts are the paths at which a POST only asks: for git's objects, and for a hub's list of files.
	readingPosts = regexp.MustCompile(`/git-upload-pack$|^/api/(models|datasets|spaces)/.+/paths-info/`)
	// savedFiles are the names of weights and archives, whose links often have a key or a date in their query.
	savedFiles = regexp.MustCompile(`\.(pth?|bin|safetensors|ckpt|onnx|h5|np[yz]|pkl|gguf|zip|tar|t?gz|xz|bz2)$`)

	// A query can carry data, as in /log?loss=0.5. These keys only choose a file, on the usual hosts of weights.
	choosingKeys = strings.Fields(`download dl raw rlkey st id export confirm uuid usp alt inline format file filename
		ref ref_type rev revision v version versionid recursive expand blobs cursor service per_page page`)
	// A link with one of these was made by the server that it leads to.
	signatureKeys = strings.Fields(`signature x-amz-signature x-goog-signature sig`)
)

// isDownload is whether a request only fetches.
func (r *Relay) isDownload(request *http.Request) bool {
	switch {
	case request.Method == http.MethodPost:
		return readingPosts.MatchString(request.URL.Path)
	case request.Method != http.MethodGet && request.Method != http.MethodHead,
		request.ContentLength != 0, request.Header.Get("Upgrade") != "":
		return false
	case savedFiles.MatchString(request.URL.Path):
		return true
	}
	query, err := url.ParseQuery(request.URL.RawQuery)
	onlyChooses := err == nil
	for key := range query {
		if key = strings.ToLower(key); slices.Contains(signatureKeys, key) {
			return true
		}
		onlyChooses = onlyChooses && slices.Contains(choosingKeys, key)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return onlyChooses || r.signposts[signpost(request.URL)]
}

// noteSignposts remembers where a server sends the program next. Whatever that address holds came from the server.
func (r *Relay) noteSignposts(response *http.Response) error {
	if next, err := response.Location(); err == nil {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.signposts[signpost(next)] = true
	}
	return nil
}

// signpost spells an address in one way, however a client has escaped it.
func signpost(address *url.URL) string {
	return address.Hostname() + address.Path + "?" + address.Query().Encode()
}

// plainPart matches the parts of a path that are surely no secret. A webhook's path is one.
var plainPart = regexp.MustCompile(`^([a-z][a-z_-]{0,19}|v?[0-9](\.[0-9])?|)$`)

// describe names a request for a report that may be shared: with no query, and no more of its path than is plain.
func describe(request *http.Request) string {
	parts := strings.Split(request.URL.Path, "/")
	if secret := slices.IndexFunc(parts, func(part string) bool { return !plainPart.MatchString(part) }); secret >= 0 {
		parts = append(parts[:secret], "…")
	}
	return request.Method + " " + request.URL.Host + strings.Join(parts, "/")
}
