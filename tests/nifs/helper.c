/* A library beside the NIF library, which finds it through $ORIGIN. */

int helper_answer(void) { return 42; }
