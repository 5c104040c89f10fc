#!/bin/sh
# Hands the lines that a log has gained since the last run to a command, by default `cat`.
#
#   holdover exec logs/app --exclusive -- ./follow.sh /var/log/app.log [COMMAND...]
#
# The cursor is an offset, with a checksum of the bytes just before it. The checksum finds the file
# again after it has been renamed, copied or compressed, and tells when it has been truncated.
set -eu
log=${1:?Usage: follow.sh LOG [COMMAND...]}
shift
[ $# -gt 0 ] || set -- cat

OVERLAP=1024
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 143' HUP INT TERM

# The log's files that hold something, oldest first, each as = and its suffix: =.2.gz =.1 =
generations() {
    for file in "$log"-[0-9]* "$log".[1-9]*; do
        case $file in *.gz) [ ! -e "${file%.gz}" ] || continue ;; esac # still being compressed
        if [ -s "$file" ]; then echo "=${file#"$log"}"; fi
    done | sort -t . -k 2,2nr
    if [ -s "$log" ]; then echo =; fi
}

inode_of() { ls -iL "$1" | awk '{ print $1; exit }'; }
sum() { cksum | awk '{ print $1 }'; }

# Copies a file from a little before an offset, so that the bytes checked are the bytes used.
fetch() {
    start=$(($2 > OVERLAP ? $2 - OVERLAP : 0))
    seen=$(($2 - start))
    case $1 in
        *.gz) gzip -dc "$1" >"$work/whole" && tail -c +$((start + 1)) "$work/whole" ;;
        *) tail -c +$((start + 1)) "$1" ;;
    esac >"$work/fetched"
}

holds_cursor() {
    fetch "$1" "$offset" || exit
    [ "$(head -c "$seen" "$work/fetched" | sum)" = "$checksum" ]
}

# The generation that the cursor is in. Logs can begin alike, so the same inode is tried first.
find_cursor() {
    for pass in same-inode any; do
        for suffix in $(echo "$all" | sed '1!G;h;$!d'); do # newest first
            file=$log${suffix#=}
            if [ $pass = any ] || [ "$(inode_of "$file")" = "$inode" ]; then
                if holds_cursor "$file"; then echo "$suffix" && return; fi
            fi
        done
    done
}

listing() { ls -iL "$log" "$log"-[0-9]* "$log".[1-9]* 2>/dev/null || true; }

before=$(listing)
if [ -z "$before" ]; then echo "follow.sh: there is no $log." >&2 && exit 2; fi
all=$(generations)
cursor=$(holdover slot get cursor --binding taskTemplate)
offset=0 pending=$all
if [ "$cursor" != null ]; then
    read -r inode offset checksum <<END
$(echo "$cursor" | tr -c 0-9 ' ')
END
    found=$(find_cursor)
    if [ -n "$found" ]; then
        pending=$(echo "$all" | awk -v found="$found" '$0 == found, 0')
    elif [ -s "$log" ]; then
        echo "follow.sh: $log was truncated or replaced, so it is read from its start." >&2
        offset=0 pending="="
    else
        exit 0
    fi
fi

newest=$(echo "$all" | tail -n 1)
for suffix in $pending; do
    file=$log${suffix#=}
    inode=$(inode_of "$file")
    if [ "$offset" -eq 0 ]; then fetch "$file" 0; else holds_cursor "$file" || exit 0; fi
    [ "$(listing)" = "$before" ] || exit 0 # it is being rotated right now; the next run goes on

    tail -c +$((seen + 1)) "$work/fetched" >"$work/new"
    if [ "$suffix" = "$newest" ]; then
        # Its last line may be half written, and is left for the next run.
        whole=$(($(wc -l <"$work/new")))
        if [ $whole -gt 0 ]; then head -n $whole "$work/new"; fi >"$work/lines"
        taken=$(($(wc -c <"$work/lines")))
    else
        taken=$(($(wc -c <"$work/new")))
        mv "$work/new" "$work/lines"
        if [ "$(tail -c 1 "$work/lines" | wc -l)" -eq 0 ]; then echo >>"$work/lines"; fi
    fi

    if [ $taken -gt 0 ]; then
        "$@" <"$work/lines"
        # After the command, never before: a repeated line can be survived, and a lost one cannot.
        checksum=$(head -c $((seen + taken)) "$work/fetched" | tail -c $OVERLAP | sum)
        holdover slot set cursor --binding taskTemplate \
            "{\"inode\": $inode, \"offset\": $((offset + taken)), \"checksum\": $checksum}"
    fi
    offset=0
done
