#include <boost/test/unit_test.hpp>

#include "stored.h"
#include "tests/system/disk/faulty_disk.h"

namespace tablecue::testing {

BOOST_AUTO_TEST_CASE(a_power_cut_takes_unsynced_writes_whole_and_newest_first_and_is_no_damage) {
  constexpr std::uint64_t synced = 5;
  constexpr std::uint64_t written = 20;
  const auto key_of = [](std::uint64_t number) { return keys::run(RunKey{std::to_string(number)}); };
  const TemporaryFolder folder;
  FaultyDisk disk(1, [](const FaultyDisk::Step&) { return FaultyDisk::Fault::none; });
  DataDirectory directory(folder / "data");
  Database database(directory, disk.env());
  for (std::uint64_t number = 1; number <= written; ++number) {
    const Batch batch{{{key_of(number), "value"}, {key_of(0), "overwritten"}}};
    database.write_unsynced({&batch, 1}, {{{key_of(0), std::to_string(number)}}}, Sequence{number}, {});
    BOOST_TEST(database.get(key_of(0)).value() == std::to_string(number));
    if (number == synced) database.sync_high_water();
  }
  for (int cut = 0; cut < 6; ++cut) {
    const std::filesystem::path image = folder / std::to_string(cut);
    std::filesystem::copy(directory.path(), image, std::filesystem::copy_options::recursive);
    disk.cut_power(image / "db", cut == 0 ? FaultyDisk::Tail::dropped : FaultyDisk::Tail::torn);
    DataDirectory image_directory(image);
    const Database after(image_directory);
    const std::uint64_t kept = after.mark().sequence.value;
    BOOST_TEST((cut == 0 ? kept == synced : kept >= synced));
    BOOST_TEST(after.get(key_of(0)).value() == std::to_string(kept));
    for (std::uint64_t number = 1; number <= written; ++number)
      BOOST_TEST(after.get(key_of(number)).has_value() == (number <= kept));
  }
}

}  // namespace tablecue::testing
