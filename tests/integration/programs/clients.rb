# frozen_string_literal: true

# usage: clients.rb SCENARIO PORT. The ordinary work of Ruby's Redis and Memcached clients.

VALUES = (0...30).to_h { |number| ["#{number}:key", "value #{number}"] }

def same(expected, actual)
  raise "expected #{expected.inspect}, got #{actual.inspect}" unless expected == actual
end

def redis_rb(port)
  require 'redis'
  client = Redis.new(host: '127.0.0.1', port: port, db: 1, id: 'tester', timeout: 20)
  client.mapped_mset(VALUES)
  same VALUES, client.mapped_mget(*VALUES.keys)
  same VALUES.keys.sort, client.scan_each.sort
  same(VALUES.values, client.pipelined { |batch| VALUES.each_key { |key| batch.get(key) } })
  same([1], client.watch('count') { client.multi { |batch| batch.incr('count') } })
  client.lpush('list', 'item')
  same %w[list item], client.brpop('list', timeout: 5)
  same 30, client.del(*VALUES.keys)
end

def dalli(port)
  require 'dalli'
  client = Dalli::Client.new("127.0.0.1:#{port}", socket_timeout: 20)
  client.multi { VALUES.each { |key, value| client.set(key, value) } }
  same VALUES, client.get_multi(*VALUES.keys, 'absent')
  client.cas('0:key', &:upcase)
  same 'VALUE 0', client.get('0:key')
  same [7, 8], Array.new(2) { client.incr('count', 1, 100, 7) }
  same [true, false], [client.touch('1:key', 100), client.add('1:key', 'other')]
  same({ a: 1 }, client.fetch('object') { { a: 1 } })
  same [true, nil], [client.delete('object'), client.get('object')]
  same(true, client.stats.values.first.key?('uptime'))
  client.flush
  same({}, client.get_multi(*VALUES.keys))
end

send(ARGV[0], Integer(ARGV[1]))
puts 'all passed'
