# shellcheck shell=bash
# bash completion for allot, allotd and allot-hub. Commands and flags come from the programs' own help.

_allot() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=$3 choices command=()
  [[ ${1##*/} == allot ]] && command=("${COMP_WORDS[1]}")
  if [[ ${1##*/} == allot && $COMP_CWORD -eq 1 ]]; then
    choices=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
  elif [[ $previous == -o || $previous == --output ]]; then
    choices=$("$1" "${command[@]}" --help 2>/dev/null | sed -n 's/.*--output //p' | tr '|' ' ')
  elif [[ $previous == --preset ]]; then
    choices='general none gke eks aks openshift'
  elif [[ $word == -* ]]; then
    choices=$("$1" "${command[@]}" --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p')
  elif [[ $previous =~ ^(get|describe|delete)$ ]]; then
    choices='nodes configs workloads tenants quotasources rebalancepolicies tokens contexts'
  elif [[ ${command[*]} == stop ]]; then
    # compgen expands its word list, so only plain names are offered.
    choices=$("$1" ps 2>/dev/null | sed -n '2,$s/^\([[:alnum:]@_.-]*\) .*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o default -F _allot allot allotd allot-hub
