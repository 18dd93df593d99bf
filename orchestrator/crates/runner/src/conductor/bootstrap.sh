# Fed to `sh` on another host, with @NAME@ filled in. It is one command, so the shell has read all
# of it before it speaks, and what follows on its input is left for `head` and the runner.
{
    say() { printf '\n@MARK@ %s\n' "$*"; }
    fail() {
        rm -f "${new:-}" 2>/dev/null
        say "$@"
        exit 1
    }
    sum() { "$1" runner --sha256 </dev/null; }

    if system=$(uname -sm 2>/dev/null) && [ "$system" != '@SYSTEM@' ]; then
        fail foreign "$system"
    fi
    folder=${XDG_CACHE_HOME:-${HOME:-}/.cache}/photofinish/runners
    program=$folder/photofinish-@SHA256@
    if [ "$(sum "$program" 2>/dev/null)" = '@SHA256@' ]; then
        touch -c "$program" 2>/dev/null
    else
        if ! { (umask 077 && mkdir -p "$folder") 2>/dev/null && [ -w "$folder" ]; }; then
            spare=$(mktemp -d) || fail unwritable "$folder"
            trap 'rm -rf "$spare"' EXIT
            folder=$spare program=$spare/photofinish
        fi
        find "$folder" -type f -name 'photofinish-*' -mtime +30 -exec rm -f {} + 2>/dev/null
        new=$program.@MARK@ size=@SIZE@
        say send
        { head -c "$size" >"$new" && chmod 700 "$new"; } || fail unwritable "$folder"
        [ "$(wc -c <"$new")" -eq "$size" ] || fail damaged
        found=$(sum "$new") || fail unrunnable "$folder"
        [ "$found" = '@SHA256@' ] || fail damaged
        mv -f "$new" "$program" || fail unwritable "$folder"
    fi
    say ready
    # The second undoes what a runner that was killed has left.
    "$program" runner --remote || "$program" restore >/dev/null 2>&1
    exit
}
