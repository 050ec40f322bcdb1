package relay

import (
	"encoding/json"
	"io"
	"net/http"
	"path"
	"regexp"
	"strings"
)

type object = map[string]any

// asked holds the parts of a request's JSON that an answer repeats.
type asked struct {
	Name, Organization, Type string
	Files                    []struct{ Path string }
	Objects                  []object
}

var noCommit, noRun = strings.Repeat("0", 40), strings.Repeat("0", 32)

// answers has what clients need to hear in order to go on, by the request's path. Most are content with "{}".
// site is the server's address, and repository the part of the path in brackets.
var answers = []struct {
	path *regexp.Regexp
	make func(site, repository string, a asked) object
}{
	// The Hugging Face Hub. Each file is said to be large and already there, so that none is read into memory.
	{regexp.MustCompile(`/api/repos/create$`), func(site, _ string, a asked) object {
		kind := map[string]string{"dataset": "datasets", "space": "spaces"}[a.Type]
		return object{"url": site + path.Join("/", kind, a.Organization, a.Name)}
	}},
	{regexp.MustCompile(`/api/.+/preupload/`), func(_, _ string, a asked) object {
		files := []object{}
		for _, file := range a.Files {
			files = append(files, object{"path": file.Path, "uploadMode": "lfs", "shouldIgnore": false})
		}
		return object{"files": files}
	}},
	{regexp.MustCompile(`/info/lfs/objects/batch$`), func(_, _ string, a asked) object {
		return object{"transfer": "basic", "objects": a.Objects}
	}},
	{regexp.MustCompile(`/api/(?:models/)?(.+)/commit/`), func(site, repository string, _ asked) object {
		commit := site + "/" + repository + "/commit/" + noCommit
		return object{"commitUrl": commit, "commitOid": noCommit, "success": true}
	}},
	// MLflow's tracking server.
	{regexp.MustCompile(`/mlflow/`), func(string, string, asked) object {
		run := object{
			"run_id": noRun, "run_uuid": noRun, "experiment_id": "0", "status": "RUNNING", "lifecycle_stage": "active",
			"artifact_uri": "mlflow-artifacts:/0/" + noRun,
		}
		return object{
			"run": object{"info": run}, "run_info": run, "experiment_id": "0",
			"experiment": object{"experiment_id": "0", "name": "held back", "lifecycle_stage": "active"},
		}
	}},
}

// answer replies to a request that was held back.
func answer(w http.ResponseWriter, request *http.Request) {
	var a asked
	_ = json.NewDecoder(io.LimitReader(request.Body, 16<<20)).Decode(&a) // Most requests hold none of it.
	_, _ = io.Copy(io.Discard, request.Body)
	reply, isKnown := object{}, false
	for _, row := range answers {
		if match := row.path.FindStringSubmatch(request.URL.Path); match != nil {
			reply, isKnown = row.make(request.URL.Scheme+"://"+request.URL.Host, match[len(match)-1], a), true
			break
		}
	}
	w.Header().Set("Content-Type", "application/json")
	if !isKnown && (request.Method == http.MethodGet || request.Method == http.MethodHead) {
		// It may have been a download after all, and then our answer must not be saved as the file.
		reply["error"] = "held back by convcliff"
		w.WriteHeader(http.StatusForbidden)
	}
	_ = json.NewEncoder(w).Encode(reply) // The client may not wait for it.
}
