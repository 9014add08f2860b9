#!/bin/sh
# Make the keys and the config of the compose file's demo. Keys that exist are kept.
set -eu
daemon=$1 gateway=$2 # a folder for each, so that neither sees the other's secret

public() {
    if [ -e "$1" ]; then kofd keygen --show "$1"; else kofd keygen "$1"; fi
}

public "$daemon/daemon.key" > "$gateway/daemon.pub"
gateway_key=$(public "$gateway/gateway.key")
cat > "$daemon/kofd.toml" <<END
[daemon]
bind = "tcp://0.0.0.0:5570"
metrics = "0.0.0.0:9570"
state_dir = "/var/lib/kofd"
key = "daemon.key"

[keys.demo]
public = "$gateway_key"
role = "write"
streams = ["*"]

END
kofd demo --print-config >> "$daemon/kofd.toml"
