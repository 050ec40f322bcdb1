package paste

import (
	"encoding/json"
	"strings"
)

// codeOfNotebook returns the code cells of a Jupyter notebook as one script. Any other text is returned as it is.
func codeOfNotebook(text string) string {
	var notebook struct {
		Cells []struct {
			Type   string     `json:"cell_type"`
			Source cellSource `json:"source"`
		} `json:"cells"`
	}
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return text
	}
	err := json.Unmarshal([]byte(text), &notebook)
	if err != nil || notebook.Cells == nil {
		return text
	}
	var code strings.Builder
	for _, cell := range notebook.Cells {
		if cell.Type == "code" {
			code.WriteString(strings.Join(cell.Source, "") + "\n")
		}
	}
	return code.String()
}

// A cellSource is stored as a list of lines, or as one string.
type cellSource []string

func (s *cellSource) UnmarshalJSON(data []byte) error {
	if strings.HasPrefix(string(data), `"`) {
		*s = cellSource{""}
		return json.Unmarshal(data, &(*s)[0])
	}
	return json.Unmarshal(data, (*[]string)(s))
}
