// tablecue-bench-bare FOLDER: the most that this machine gives a durable HTTP service built of the daemon's parts.
// Beast reads each request, its body goes under one RocksDB key, and the reply follows the sync. Whatever arrives
// during one sync shares the next. Keys rise, which is RocksDB's best case, and nothing is parsed or deduplicated.

#include <condition_variable>
#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/endian/conversion.hpp>
#include <rocksdb/db.h>

namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;
using Acceptor = asio::basic_socket_acceptor<tcp, Executor>;

constexpr std::string_view reply =
    "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 15\r\n\r\n{\"accepted\":1}\n";

void require_ok(const rocksdb::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.ToString().c_str());
  std::_Exit(1);
}

class Store;

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, Store& store) : socket_(std::move(socket)), store_(store) {}

  void read();
  const std::string& body() const { return parser_->get().body(); }

  void answer() {
    asio::async_write(socket_, asio::buffer(reply), [self = shared_from_this()](error_code error, std::size_t) {
      if (!error) self->read();
    });
  }

 private:
  Socket socket_;
  Store& store_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
};

class Store {
 public:
  Store(const std::string& folder, Executor executor) : executor_(std::move(executor)) {
    rocksdb::Options options;
    options.create_if_missing = true;
    options.allow_concurrent_memtable_write = false;
    options.compression = rocksdb::kLZ4Compression;
    rocksdb::DB* opened = nullptr;
    require_ok(rocksdb::DB::Open(options, folder, &opened));
    database_.reset(opened);
    writer_ = std::jthread([this](const std::stop_token& stop) {
      for (Group group = take(stop); !group.empty(); group = take(stop)) write(std::move(group));
    });
  }

  void submit(std::shared_ptr<Connection> connection) {
    std::unique_lock lock(mutex_);
    waiting_.push_back(std::move(connection));
    const bool is_first = waiting_.size() == 1;
    lock.unlock();
    if (is_first) arrived_.notify_one();
  }

 private:
  using Group = std::vector<std::shared_ptr<Connection>>;

  Group take(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, stop, [this] { return !waiting_.empty(); });
    return std::exchange(waiting_, {});
  }

  void write(Group group) {
    batch_.Clear();
    for (const auto& connection : group) {
      const std::uint64_t key = boost::endian::native_to_big(next_key_++);
      require_ok(batch_.Put({reinterpret_cast<const char*>(&key), sizeof key}, connection->body()));
    }
    rocksdb::WriteOptions options;
    options.sync = true;
    require_ok(database_->Write(options, &batch_));
    asio::post(executor_, [group = std::move(group)] {
      for (const auto& connection : group) connection->answer();
    });
  }

  Executor executor_;
  std::unique_ptr<rocksdb::DB> database_;
  rocksdb::WriteBatch batch_;
  std::uint64_t next_key_{};
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  Group waiting_;
  std::jthread writer_;
};

void Connection::read() {
  parser_.emplace().eager(true);
  http::async_read(socket_, buffer_, *parser_, [self = shared_from_this()](error_code error, std::size_t) {
    if (!error) self->store_.submit(self);
  });
}

void accept_all(Acceptor& acceptor, Store& store) {
  acceptor.async_accept([&](error_code error, Socket socket) {
    if (error) throw boost::system::system_error(error);
    socket.set_option(tcp::no_delay(true));
    std::make_shared<Connection>(std::move(socket), store)->read();
    accept_all(acceptor, store);
  });
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2 || arguments[1][0] == '-') {
    std::fputs("usage: tablecue-bench-bare FOLDER\n", stderr);
    return 2;
  }
  asio::io_context context(1);
  Store store(arguments[1], context.get_executor());
  Acceptor acceptor(context.get_executor(), {asio::ip::address_v4::loopback(), 0});
  accept_all(acceptor, store);
  std::fprintf(stderr, "listening on http://127.0.0.1:%d\n", acceptor.local_endpoint().port());
  context.run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
