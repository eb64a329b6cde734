# Tells Bytewax this pod's number and its peers' addresses, and becomes the command given.
set -eu

own=${POD_NAME##*-}
if [ "$own" -ge "$PROCESSES" ]; then
    echo "$POD_NAME is one too many: PROCESSES is $PROCESSES. Change it together with replicas." >&2
    exit 1
fi

# Each revision of the pod template has a port of its own. So during an update, processes that may
# differ in release, settings or number never meet: the new ones wait until all are new.
port=$((20000 + $(echo "$REVISION" | cksum | cut -d ' ' -f 1) % 10000))

addresses=
for process in $(seq 0 $((PROCESSES - 1))); do
    host=$(printf "$PEER_HOST" "$process")
    # It listens on its own entry, and DNS may not know a new pod yet.
    if [ "$process" -eq "$own" ]; then host=$POD_IP; fi
    addresses="${addresses:+$addresses;}$host:$port"
done

export BYTEWAX_PROCESS_ID="$own" BYTEWAX_ADDRESSES="$addresses"
exec "$@"
