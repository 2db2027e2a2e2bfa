import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Spends three parts of its time under heavy and one under light, in many short calls. */
public class Nested {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static int value = 1;

    static int step(int value) {
        return (value * 5 + 1) % 8191;
    }

    static void work(long nanoseconds) {
        long end = THREADS.getCurrentThreadCpuTime() + nanoseconds;
        do {
            for (int i = 0; i < 1000; i++) value = step(value);
        } while (THREADS.getCurrentThreadCpuTime() < end);
    }

    static void heavy(long unit) {
        work(3 * unit);
    }

    static void light(long unit) {
        work(unit);
    }

    public static void main(String[] arguments) {
        System.out.println(ProcessHandle.current().pid());
        // Only compiled methods have names, so they are called often.
        long unit = (long) (Double.parseDouble(arguments[0]) * 1e9) / 2000;
        for (int round = 0; round < 2000; round++) {
            heavy(unit);
            light(unit);
        }
    }
}
