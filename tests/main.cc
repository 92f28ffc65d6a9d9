#include <gtest/gtest.h>

#include <cstdlib>

int main(int count, char** arguments) {
  // Properties try the same cases each time, unless RC_PARAMS asks for others.
  ::setenv("RC_PARAMS", "seed=1", 0);
  testing::InitGoogleTest(&count, arguments);
  return RUN_ALL_TESTS();
}
