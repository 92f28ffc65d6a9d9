# shellcheck shell=bash
# Completes commands and flags from the program's --help output, and anything else as a file name.

_crosstalk() {
  local current=$2 previous=$3 choices=
  if [ "$COMP_CWORD" = 1 ]; then
    choices=$("$1" --help | sed -n '/^subcommands:/I,$s/^  \([a-z][a-z]*\) .*/\1/p')
  elif [ "$previous" = --launch ]; then
    choices="ssh slurm kubectl"
  elif [[ $current = -* && ${COMP_WORDS[1]} =~ ^[a-z]+$ ]]; then
    choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE '^ {2,8}(-[a-zA-Z], *)?--[a-z_-]+' |
      grep -oE -- '--[a-z_-]+')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -o default -F _crosstalk crosstalk
