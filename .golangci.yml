version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [errorlint, misspell, nilerr, revive, unconvert, unparam, usetesting, wastedassign]
  settings:
    errcheck:
      # Closing what was only read cannot lose anything. Files that are written check Close.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*os.File).Close]
formatters:
  enable: [gofmt]
