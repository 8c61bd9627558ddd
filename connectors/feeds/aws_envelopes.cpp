#include "connectors/feeds/aws_envelopes.h"

#include "base/text.h"

namespace tablecue {
namespace {

// An SNS message in an SQS message makes two. What lies deeper is rejected.
constexpr int max_envelopes = 3;
constexpr std::size_t max_subscribe_url_bytes = 4096;

class Unwrapper {
 public:
  Unwrapper(FeedResult& result, const Json::Visit& read) : result_(result), read_(read) {}

  void read_body(std::string_view body, int envelopes) {
    if (envelopes > max_envelopes) reject("an event lies in too many envelopes");
    result_.for_each_event(body, [&](Json message) {
      const Json records = message.at("/Records");
      (records.is_array() ? records : message).for_each([&](Json record) {
        result_.attempt([&] { read_record(record, envelopes); });
      });
    });
  }

 private:
  void read_record(Json record, int envelopes) {
    const std::string_view type = record.text("/Type");
    if (type == "Notification") {
      result_.confirmed_topic = topic_of(record);
      read_body(record.text("/Message"), envelopes + 1);
    } else if (type == "SubscriptionConfirmation") {
      keep_subscription(record);
    } else if (type == "UnsubscribeConfirmation") {
      reject(fmt::format("SNS says that {} sends no more", quote(topic_of(record))));
    } else if (const std::string_view inner = forwarded_body(record); !inner.empty()) {
      read_body(inner, envelopes + 1);
    } else {
      read_(record);
    }
  }

  // As a forwarder gets it from SNS and from SQS.
  static std::string_view forwarded_body(Json record) {
    const std::string_view from_sns = record.text("/Sns/Message");
    return from_sns.empty() ? record.text("/body") : from_sns;
  }

  static std::string topic_of(Json message) { return valid_utf8(message.text("/TopicArn").substr(0, max_name_bytes)); }

  // The address is the sender's input, so it is shown to the operator and never fetched.
  void keep_subscription(Json message) {
    const std::string_view url = message.text("/SubscribeURL");
    const bool is_web_address = url.starts_with("https://") || url.starts_with("http://");
    if (!is_web_address || url.size() > max_subscribe_url_bytes || has_control_character(url)) {
      reject("an SNS subscription has no usable SubscribeURL");
    }
    result_.subscription = Subscription{topic_of(message), std::string(url)};
    result_.unrelated.add(fmt::format("the SNS topic {} asks to subscribe", quote(topic_of(message))));
  }

  FeedResult& result_;
  const Json::Visit& read_;
};

}  // namespace

void for_each_aws_event(std::string_view body, FeedResult& result, const Json::Visit& read) {
  Unwrapper(result, read).read_body(body, 0);
}

}  // namespace tablecue
