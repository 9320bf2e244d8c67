// spymemcached's ordinary work, in text and in binary, against the port in the first argument.
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import net.spy.memcached.AddrUtil;
import net.spy.memcached.CASResponse;
import net.spy.memcached.ConnectionFactoryBuilder;
import net.spy.memcached.ConnectionFactoryBuilder.Protocol;
import net.spy.memcached.MemcachedClient;

class Spymemcached {
  static void same(Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) throw new AssertionError("expected " + expected + ", got " + actual);
  }

  public static void main(String[] arguments) throws Exception {
    for (Protocol protocol : Protocol.values()) {
      var factory = new ConnectionFactoryBuilder().setProtocol(protocol).setOpTimeout(20000).setDaemon(true);
      var client = new MemcachedClient(factory.build(), AddrUtil.getAddresses("127.0.0.1:" + arguments[0]));
      Map<String, Object> values = new HashMap<>();
      for (int number = 0; number < 30; number++) values.put(number + ":key", number);
      values.forEach((key, value) -> client.set(key, 100, value));
      same(values, client.getBulk(values.keySet()));
      long token = client.gets("0:key").getCas();
      same(CASResponse.OK, client.cas("0:key", token, "first"));
      same(CASResponse.EXISTS, client.cas("0:key", token, "second"));
      same(7L, client.incr("count", 1, 7));
      same(8L, client.incr("count", 1, 7));
      same(true, client.touch("1:key", 100).get() && client.delete("1:key").get());
      same(true, client.getStats().values().iterator().next().containsKey("uptime"));
      same(true, client.flush().get());
      same(null, client.get("0:key"));
      client.shutdown();
    }
    System.out.println("all passed");
  }
}
