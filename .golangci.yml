version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [depguard, errorlint, lll, misspell, nilerr, revive, unconvert, unparam, usetesting, wastedassign]
  exclusions:
    rules:
      - {path: _test\.go, linters: [lll]}
      - {source: "`|^  convcliff ", linters: [lll]} # A raw string cannot be broken.
  settings:
    depguard: # Which packages may import which.
      rules:
        cli:
          files: ["$all", "!**/cmd/**", "!**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/internal/cli, desc: "only main runs the command line"}
        flags:
          files: ["**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/internal/paste, desc: "intake reads what the user gave"}
            - {pkg: github.com/convcliff/convcliff/internal/logs, desc: "intake reads what the user gave"}
        commands:
          files: ["$all", "!**/internal/cli/**", "!**/internal/{explain,fit,model,repro,selftest,watch}/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/internal/explain, desc: "only cli and other commands use a command"}
            - {pkg: github.com/convcliff/convcliff/internal/fit, desc: "only cli and other commands use a command"}
        model:
          files: ["$all", "!**/internal/{cli,model,selftest,testkit}/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/internal/model, desc: "only cli and the self-test use this command"}
        last-commands:
          files: ["$all", "!**/internal/cli/**", "!**/internal/testkit/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/internal/repro, desc: "only cli uses this command"}
            - {pkg: github.com/convcliff/convcliff/internal/selftest, desc: "only cli uses this command"}
            - {pkg: github.com/convcliff/convcliff/internal/sweep, desc: "only cli uses this command"}
            - {pkg: github.com/convcliff/convcliff/internal/watch, desc: "only cli uses this command"}
        faces:
          files: ["$all", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/bench, desc: "it is the users' name for engine"}
            - {pkg: github.com/convcliff/convcliff/plots, desc: "it is the users' name for report/plot"}
        readers:
          files: ["**/internal/report/**", "**/results/*.go", "**/internal/torch/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/internal/engine, desc: "this must work on any machine"}
            - {pkg: github.com/convcliff/convcliff/internal/host, desc: "this must work on any machine"}
            - {pkg: github.com/convcliff/convcliff/cudnn, desc: "this must work on any machine"}
            - {pkg: github.com/convcliff/convcliff/bench, desc: "this must work on any machine"}
        below-records:
          files: ["**/internal/host/**", "**/internal/torch/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/results, desc: "this knows nothing of records"}
            - {pkg: github.com/convcliff/convcliff/internal/engine, desc: "this knows nothing of records"}
        testkit:
          files: ["$all", "!**/internal/testkit/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/internal/testkit, desc: "it is for tests only"}
    errcheck:
      # Closing what was only read cannot lose anything. Files that are written check Close.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*os.File).Close, (*github.com/convcliff/convcliff/results.Table).Close]
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
