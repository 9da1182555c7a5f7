/* "idle N" wakes N times to find nothing to do, as a daemon's main loop does. */
#include <poll.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; left--)
        poll(NULL, 0, 10);
    return 0;
}
