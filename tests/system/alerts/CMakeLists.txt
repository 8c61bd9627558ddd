tablecue_test(alerts
  SOURCES keys_test.cpp mail_server.cpp sending_test.cpp ../access/certificates.cpp ../end_to_end/fixture.cpp
  LIBRARIES tablecue_config tablecue_maintenance OpenSSL::SSL
  PROGRAMS tablecue)
