# shellcheck shell=bash
# Runs one command on the CPU time that nothing else wants. The lab's tests spend most of their
# time waiting for a shaped link, so compiling and linting can go on beside them.

background_lock=build/background.lock

# Usage: start_in_background COMMAND...
start_in_background() {
  background_log=$(mktemp)
  # Linux shares the CPU between sessions before it looks at a process's own priority, so the
  # command gets a session of its own with the lowest weight.
  setsid bash -c '[ ! -w /proc/self/autogroup ] || echo 19 >/proc/self/autogroup; exec "$@"' bash \
    chrt --idle 0 flock --shared "$background_lock" "$@" </dev/null >"$background_log" 2>&1 &
  background_job=$!
  trap 'kill -- -"$background_job" 2>/dev/null; rm -f "$background_log"' EXIT
}

# Prints the command's output, and returns its status.
finish_background() {
  local status=0
  wait "$background_job" || status=$?
  trap - EXIT
  cat "$background_log"
  rm "$background_log"
  return "$status"
}

# Waits until every script's background command has ended, for at most an hour.
wait_for_idle_machine() { flock --exclusive --timeout 3600 "$background_lock" true; }
