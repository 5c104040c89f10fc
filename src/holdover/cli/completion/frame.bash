# Tab completion for holdover in bash 4 or later. `holdover completion bash` wrote this file.

_holdover() {
    local IFS=$' \t\n' known= kind= word
    local before="${COMP_WORDS[*]:1:COMP_CWORD-1} "
    COMPREPLY=()
    if [[ $3 == *[\<\>] ]]; then
        compopt -o default +o nospace
        return
    elif [[ $2 == -* && $before != *" -- "* ]]; then
        case $before in
#OPTIONS
        esac
    else
        case $before in
#COMMANDS
        esac
    fi
    if [[ $known ]]; then
        for word in $known; do
            [[ $word == "$2"* ]] && COMPREPLY+=("$word ")
        done
        return 0
    fi
    # The reply is quoted already, and is never evaluated.
    {
        read -r kind
        mapfile -t COMPREPLY
    } < <(command holdover __complete bash -- "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null </dev/null)
    [[ $kind == files && ${#COMPREPLY[@]} == 0 ]] && compopt -o default +o nospace
    return 0
}

complete -o nospace -F _holdover holdover
