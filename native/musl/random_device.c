/* libc++'s std::random_device, without /dev/urandom.

   TensorFlow makes one for every session, and libc++'s ends the process if it cannot open that
   file. A static program may run in a root that has nothing but its model. The linker finds these
   definitions before libc++'s, which have the same mangled names. */
#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#define MEMBER(name) __asm__("_ZNSt3__113random_device" name)
#define OF_A_STRING "ERKNS_12basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEEE"

void construct_random_device(void) MEMBER("C1" OF_A_STRING);
void construct_random_device_as_base(void) MEMBER("C2" OF_A_STRING);
void destroy_random_device(void) MEMBER("D1Ev");
void destroy_random_device_as_base(void) MEMBER("D2Ev");
unsigned draw_random_number(void) MEMBER("clEv");
double random_device_entropy(void) __asm__("_ZNKSt3__113random_device7entropyEv");

void construct_random_device(void) {}
void construct_random_device_as_base(void) {}
void destroy_random_device(void) {}
void destroy_random_device_as_base(void) {}

unsigned draw_random_number(void) {
  unsigned number;
  while (getrandom(&number, sizeof number, 0) != sizeof number) {
    if (errno != EINTR) abort();
  }
  return number;
}

double random_device_entropy(void) { return 8.0 * sizeof(unsigned); }
