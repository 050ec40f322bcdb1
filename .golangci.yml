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
    depguard: # docs/architecture.md gives these in words.
      rules:
        cli:
          files: ["$all", "!**/cmd/**", "!**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/internal/cli, desc: "only main runs the command line"}
        commands:
          files: ["$all", "!**/internal/cli/**", "!**/internal/commands/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/internal/commands, desc: "only cli runs a command"}
        faces:
          files: ["**/internal/commands/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/bench, desc: "use engine and report/plot"}
            - {pkg: github.com/convcliff/convcliff/plots, desc: "use engine and report/plot"}
        among-commands:
          files: ["**/internal/commands/**", "!$test"]
          deny:
            - {pkg: github.com/convcliff/convcliff/internal/commands/model, desc: "others build only on explain, fit and paste"}
            - {pkg: github.com/convcliff/convcliff/internal/commands/repro, desc: "others build only on explain, fit and paste"}
            - {pkg: github.com/convcliff/convcliff/internal/commands/selftest, desc: "others build only on explain, fit and paste"}
            - {pkg: github.com/convcliff/convcliff/internal/commands/sweep, desc: "others build only on explain, fit and paste"}
            - {pkg: github.com/convcliff/convcliff/internal/commands/watch, desc: "others build only on explain, fit and paste"}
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
