// Stands in for libroctracer64, of which CuPy imports only the calls that start and stop a profile.
void roctracer_start(void) {}
void roctracer_stop(void) {}
