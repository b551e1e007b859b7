#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/endpoints/endpoint_client.h"
#include "broker/gateways/endpoints/headers.h"
#include "broker/gateways/endpoints/type_finder.h"

namespace waybill::endpoints {

// Rewrites messages for an endpoint that does not take them as they are stored, and reads its answers.
class Converter {
 public:
  struct Options {
    server::Broker& broker;
    TypeFinder& types;
    std::string application;
    Protocol protocol;
    admin::EndpointOptions endpoint;
  };
  // Takes the outcome of a request that has succeeded, whose `reply` is the endpoint's answer, and puts what
  // the answer says in its place. An error names the field. It must not outlive the converter.
  using AnswerReader = std::function<absl::Status(wire::Outcome&)>;

  virtual ~Converter() = default;

  // An error keeps the endpoint down.
  virtual absl::Status CheckUsable() const { return absl::OkStatus(); }
  // Gives a null reader if the answer needs none.
  virtual absl::StatusOr<AnswerReader> Convert(Attempt& attempt) = 0;
};

// Null if the endpoint takes messages as they are.
std::unique_ptr<Converter> NewConverter(Converter::Options options);
std::unique_ptr<Converter> NewJsonConverter(Converter::Options options);
std::unique_ptr<Converter> NewAtomicConverter(Converter::Options options);

// The outcome for an error of Convert().
wire::Outcome NotConverted(const absl::Status& why);
// Applies the reader to a successful outcome. If the reader fails, nothing of the answer is kept.
wire::Outcome ReadAnswer(const Converter::AnswerReader& reader, wire::Outcome outcome);

// Puts the path of a field of the answer before an error. OK stays OK.
absl::Status InField(const std::string& path, const absl::Status& error);

}  // namespace waybill::endpoints
