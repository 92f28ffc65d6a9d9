#pragma once

// Turns SIGINT, SIGTERM and SIGHUP into a flag for the whole process.
//
// The flag is never cleared, and the handlers stay until the process exits. So a signal that comes
// between two runs is not lost, and a second signal cannot end the process while it saves results.

namespace crosstalk::protocol {

// Installs the handlers, if that has not been done. SIGHUP stays ignored under `nohup`. Returns a
// descriptor that becomes readable at the first signal. The caller must not read or close it.
int catch_interrupts();

// Whether one of the signals has been caught. Any thread may ask.
bool was_interrupted();

}  // namespace crosstalk::protocol
