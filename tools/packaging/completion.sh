# shellcheck shell=bash
# Completes weft's commands in bash. Options come from its --help, scenarios from its library, and
# hosts from the fabric.

_weft_choices() {
  local weft=${COMP_WORDS[0]} verb=${COMP_WORDS[1]} word=$1 before=$2
  if ((COMP_CWORD == 1)); then
    "$weft" --help | awk '$1 == "weft" && !seen[$2]++ { print $2 }'
  elif [[ $before == --device ]]; then
    echo roce efa ntb connectx_5 connectx_6_dx connectx_7
  elif [[ $before == --clock ]]; then
    echo paced virtual
  elif [[ $before == --kernel ]]; then
    echo stable backports debug
  elif [[ $before == --log ]]; then
    echo all config register command descriptor dma interrupt
  elif [[ $word == -* ]]; then
    "$weft" "$verb" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]+' | sort -u
  elif [[ $before == ctl ]]; then
    "$weft" ctl --help | sed -n 's/^  \([a-z]*\) .*/\1/p'
  elif [[ $before == on ]]; then
    "$weft" ctl status 2>/dev/null | awk '$2 == "process" || $2 == "guest" { print $1 }'
  elif ((COMP_CWORD == 2)); then
    "$weft" library | awk '{ print $1 }'
  fi
}

_weft() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
  COMPREPLY=()
  if [[ $before == -- ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$word")
  elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$(_weft_choices "$word" "$before")" -- "$word")
  fi
  # A scenario may also be a file. With no choices at all, bash offers those by itself.
  if ((COMP_CWORD == 2 && ${#COMPREPLY[@]} > 0)) && [[ $before =~ ^(run|serve|explore|sweep|check)$ ]]; then
    compopt -o filenames 2>/dev/null || true
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
  fi
}

complete -o default -F _weft weft
